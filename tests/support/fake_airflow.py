"""An Airflow in memory, traps included, for the real client to talk to. tests/airflow_client/test_contract.py keeps
it honest.

    airflow = FakeAirflow("3.3.2", now=clock)
    task = airflow.ask(subject="Publish?")
    client = airflow.client()
"""

import asyncio
import inspect
import json
import re
import time
import uuid
from base64 import urlsafe_b64encode
from collections import Counter, deque
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from urllib.parse import parse_qs, unquote

import httpx
import jsonschema

from hitl_slack.handoff import VERSION, XCOM_KEY, question_digest
from hitl_slack.protocol import AUTH_SCHEME, CHECK_PATH, PERSON_HEADER, PLUGIN_HEADER
from hitl_slack_bot.airflow import AirflowClient, Password
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.snapshot import TaskPath

HOST = "http://airflow.test"
VERSIONS = ("3.1.8", "3.3.2", "3.4.1")
WORKER_LINGERS = 5.0
RESUMES_AFTER = 1.0
WAITING = ("deferred", "awaiting_input")

_RUN = "/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}"
_REQUEST = _RUN + "/taskInstances/{task_id}/{map_index}/hitlDetails"
_OPERATIONS = {
    "get_hitl_details": ("GET", _RUN + "/hitlDetails"),
    "get_hitl_detail": ("GET", _REQUEST),
    "update_hitl_detail": ("PATCH", _REQUEST),
    "get_xcom_entry": ("GET", _RUN + "/taskInstances/{task_id}/xcomEntries/{xcom_key}"),
    "get_dag_run": ("GET", _RUN),
    "get_dag": ("GET", "/api/v2/dags/{dag_id}"),
    "get_dags": ("GET", "/api/v2/dags"),
    "get_version": ("GET", "/api/v2/version"),
    "get_hitl_detail_try_detail": ("GET", _REQUEST + "/tries/{try_number}"),
}
_UNLISTED = {
    "openapi": ("GET", "/openapi.json"),
    "login": ("POST", "/auth/token"),
    "me": ("GET", "/ui/auth/me"),
    "may_answer": ("GET", CHECK_PATH),
}
_ROUTES = [
    (name, method, re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path)))
    for name, (method, path) in (_OPERATIONS | _UNLISTED).items()
]
_SINCE_3_2 = ("get_hitl_detail_try_detail", "me")
_NO_RESPONSE = {"responded_at": None, "responded_by_user": None, "chosen_options": None, "params_input": {}}


def iso(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")


def param(value, description=None, **schema):
    return {"value": value, "description": description, "schema": schema}


@dataclass
class User:
    username: str
    may_answer: bool = True
    active: bool = True
    email: str | None = None


@dataclass
class Call:
    operation: str
    place: dict
    query: dict
    at: float


@dataclass
class Patch:
    attempt_id: str
    body: dict
    query: dict
    user: str
    at: float
    task_state: str | None
    status: int = 200


class _Refusal(Exception):
    def __init__(self, status, detail):
        self.status, self.detail = status, detail


class FakeTask:
    """`failure` says why it failed: early, invalid, timeout or failed. `patches` has those of every attempt."""

    def __init__(self, airflow, path, question, *, timeout, handoff, waiting, custom_operator):
        self.airflow, self.path, self.question = airflow, path, question
        self.timeout, self.handoff, self.custom_operator = timeout, handoff, custom_operator
        self.patches, self.history = [], {}
        self.stored = self.xcom = self.failure = self._due = self.ended_at = None
        self.id, self.try_number, self.response = airflow._new_id(), 0, _NO_RESPONSE
        self.start(waiting=waiting)

    @property
    def state(self):
        if self._due and self._due[0] <= self.airflow.now():
            (at, happen), self._due = self._due, None
            happen(at)
            return self.state
        return self._state

    @property
    def answer(self):
        if self.state and self.response["responded_at"]:
            return Answer(options=self.response["chosen_options"], values=self.response["params_input"])
        return None

    @property
    def answered_by(self):
        return (self.response["responded_by_user"] or {}).get("id")

    def start(self, *, waiting=True, **changes):
        """Run the task up to its question. With `waiting=False` it stays running until `wait()`."""
        self.try_number += 1
        self._ask(changes, renew=self.stored is None, waiting=waiting)

    def wait(self):
        self._state = "deferred" if self.custom_operator or self.airflow.release < (3, 3) else "awaiting_input"
        self.waiting_since = self.airflow.now()
        self._due = (self.waiting_since + self.timeout, self.time_out) if self.timeout else None
        if self.response["responded_at"]:
            self._resume(self.waiting_since, "early")

    def ask_again(self, **changes):
        assert self.airflow.release >= (3, 4), "only Airflow 3.4 lets one attempt ask twice"
        self._ask(changes, renew=True, waiting=True)

    def clear(self, *, start=True, waiting=True, **changes):
        """A clear or a retry. With `start=False` the next attempt does not run until `start()`."""
        if self.stored:
            self.history[self.try_number] = self.row()
        self.id, self.response, self.xcom = self.airflow._new_id(), _NO_RESPONSE, None
        self._state = self._due = self.failure = self.ended_at = None
        self.question = self.question | _as_stored(changes)
        if self.airflow.release >= (3, 4):
            self.stored = None
        if start:
            self.start(waiting=waiting)

    def answer_in_ui(self, *options, values=None, user="admin"):
        """Whether Airflow took it. A person is taken to be slower than the worker."""
        body = {"chosen_options": list(options or self.question["options"][:1]), "params_input": values or {}}
        try:
            self._take(body, self.airflow.users.get(user) or User(user), can_be_early=False)
        except _Refusal:
            return False
        return True

    def time_out(self, at=None):
        at = self.airflow.now() if at is None else at
        if self.state not in WAITING or self.response["responded_at"]:
            return
        if not self.question["defaults"]:
            self._end(at, "timeout")
            return
        values = {key: field["value"] for key, field in self.question["params"].items()}
        self._store(at, self.question["defaults"], values, None)
        self._resume(at, None)

    def fail(self):
        self._end(self.airflow.now(), "failed")

    def delete(self):
        self.airflow.tasks.pop(self.path, None)

    def row(self):
        state, old = self.state, self.airflow.release < (3, 2)
        task = {
            **dict.fromkeys(_UNUSED_TASK_FIELDS),
            "max_tries": 0,
            "pool": "default_pool",
            "pool_slots": 1,
            "executor_config": "{}",
            "id": self.id,
            "dag_id": self.path.dag_id,
            "dag_display_name": self.path.dag_id,
            "dag_run_id": self.path.run_id,
            "task_id": self.path.task_id,
            "task_display_name": self.path.task_id,
            "map_index": self.path.map_index,
            "rendered_map_index": str(self.path.map_index) if self.path.map_index >= 0 else None,
            "run_after": self.created_at,
            "try_number": self.try_number,
            "state": state,
            "end_date": None if self.ended_at is None else iso(self.ended_at),
            "rendered_fields": {} if old else {key: _rendered(self.question[key]) for key in ("subject", "body")},
        }
        received = {"response_received": bool(self.response["responded_at"])}
        return {**self.stored, **self.response, **received, "created_at": self.created_at, "task_instance": task}

    def _ask(self, changes, *, renew, waiting):
        self.question = self.question | _as_stored(changes)
        if renew:
            # One task's questions differ in time even when the test's clock stands still.
            self.created = round(max(self.airflow.now(), getattr(self, "created", 0) + 1e-6), 6)
            self.stored, self.created_at = self.question, iso(self.created)
        self._state, self.response = "running", _NO_RESPONSE
        self._due = self.failure = self.ended_at = None
        if self.handoff is not None:
            value = self.handoff(self) if callable(self.handoff) else self.handoff
            self.xcom = {"value": deepcopy(value), "timestamp": iso(max(self.airflow.now(), self.created))}
        if waiting:
            self.wait()

    def _take(self, body, user, *, can_be_early=True):
        release, state, now = self.airflow.release, self.state, self.airflow.now()
        options, values = body.get("chosen_options"), body.get("params_input", {})
        if not user.may_answer:
            raise _Refusal(403, "Forbidden")
        if not options:
            raise _Refusal(422, [{"type": "too_short", "loc": ["body", "chosen_options"]}])
        self._must_have_asked()
        if self.response["responded_at"]:
            raise _Refusal(409, "Human-in-the-loop detail has already been updated")
        if release >= (3, 4) and body.get("request_created_at", self.created_at) != self.created_at:
            raise _Refusal(409, "The Human-in-the-loop request was replaced after it was loaded.")
        if (assigned := self.stored["assigned_users"]) and user.username not in [each["id"] for each in assigned]:
            raise _Refusal(403, f"User={user.username} (id={user.username}) is not a respondent for the task.")
        if release >= (3, 3) and not _offers(self.stored, options):
            raise _Refusal(400, f"Invalid options {options}")
        if release >= (3, 4) and not _accepts(self.stored, values):
            raise _Refusal(400, f"Invalid input {values}")
        if release >= (3, 4) and state not in WAITING:
            raise _Refusal(409, "The Task Instance is no longer waiting for a response")
        self._store(now, options, values, {"id": user.username, "name": user.username})
        if state in WAITING:
            early = can_be_early and release < (3, 4) and now - self.waiting_since < WORKER_LINGERS
            valid = _offers(self.question, options) and _accepts(self.question, values)
            self._resume(now, "early" if early else None if valid else "invalid")

    def _must_have_asked(self):
        if self.stored is None:
            raise _Refusal(404, f"Human-in-the-loop detail does not exist for Task Instance with id {self.id}")

    def _store(self, at, options, values, by):
        self.responded = at
        self.response = {
            "responded_at": iso(at),
            "responded_by_user": by,
            "chosen_options": options,
            "params_input": values,
        }

    def _resume(self, at, failure):
        if self.airflow.release >= (3, 3):
            self._state = "scheduled"
        self._due = (at + RESUMES_AFTER, lambda then: self._end(then, failure))

    def _end(self, at, failure):
        self._state, self.failure, self.ended_at, self._due = "failed" if failure else "success", failure, at, None


_UNUSED_TASK_FIELDS = (
    *("logical_date", "start_date", "duration", "hostname", "unixname", "queue", "priority_weight", "operator"),
    *("operator_name", "queued_when", "scheduled_when", "pid", "executor", "note", "trigger", "triggerer_job"),
    "dag_version",
)


def notifier(channel=None, message=None, mention=(), **restrictions):
    """For `ask(handoff=...)`: what one notifier would leave at each attempt."""

    def handoff(task):
        asked = task.question
        assignees = [user["id"] for user in asked["assigned_users"]]
        entry = {"channel": channel, "message": message, "mention": list(mention), "restrictions": restrictions}
        return {
            "version": VERSION,
            "attempt": task.id,
            "notifiers": [entry],
            "base_url": None,
            "deadline": task.timeout and task.airflow.now() + task.timeout,
            "subject": asked["subject"],
            "body": asked["body"] or "",
            "digest": question_digest(
                asked["options"], asked["defaults"], asked["multiple"], asked["params"], assignees
            ),
            "failing_options": [],
        }

    return handoff


def _as_stored(question):
    stored = {key: list(value) if isinstance(value, tuple) else value for key, value in question.items()}
    if "assignees" in stored:
        stored["assigned_users"] = [
            user if isinstance(user, dict) else {"id": user, "name": user} for user in stored.pop("assignees")
        ]
    if "params" in stored:
        stored["params"] = {
            key: {"description": None, **field} if isinstance(field, dict) and "schema" in field else param(field)
            for key, field in (stored["params"] or {}).items()
        }
    return stored


def _rendered(text):
    if isinstance(text, str) and len(text) > 4096:
        return f"Truncated. You can change this behaviour in [core]max_templated_field_length. {text[:4000]!r}..."
    return text


def _offers(question, options):
    return set(options) <= set(question["options"]) and (question["multiple"] or len(options) == 1)


def _accepts(question, values):
    if not (values and (params := question["params"])):
        return True
    checker = jsonschema.FormatChecker()
    return values.keys() == params.keys() and all(
        jsonschema.Draft202012Validator(params[key]["schema"], format_checker=checker).is_valid(value)
        for key, value in values.items()
    )


class FakeAirflow:
    """Faults are attributes:

    down           connections are refused
    proxy_status   a proxy gives HTML with this status, and Airflow sees nothing
    delay          seconds between a call's effect and its reply
    lose_replies   how many of the next PATCHes take effect and lose their reply
    before_call    called, and awaited if need be, with each Call before it takes effect; `after_call` after it
    plugin         whether the plugin runs
    """

    def __init__(self, version="3.3.2", now=time.time, *, plugin=True, token_lifetime=86400):
        self.now, self.plugin, self.token_lifetime = now, plugin, token_lifetime
        self.down, self.proxy_status, self.delay, self.lose_replies = False, None, 0, 0
        self.before_call = self.after_call = None
        self.tasks, self.starters, self.tags, self.users = {}, {}, {}, {}
        self.calls, self.counts = deque(maxlen=10_000), Counter()
        self.transport = httpx.MockTransport(self._handle)
        self._tokens, self._serial = {}, count(1)
        self.upgrade(version)
        for name in ("bot", "admin", "approver", "viewer"):
            self.add_user(name, may_answer=name != "viewer")

    def client(self, user="bot", **options):
        """Each user's password is their name."""
        return AirflowClient(HOST, Password(user, user), transport=self.transport, **options)

    def upgrade(self, version):
        self.version, self.release = version, tuple(map(int, version.split(".")[:2]))

    def add_user(self, username, *, email=None, **traits):
        self.users[username] = User(username, email=email or f"{username}@example.com", **traits)
        return self.users[username]

    def token(self, username):
        issued = int(self.now())
        claims = {"sub": username, "iat": issued, "exp": issued + self.token_lifetime, "jti": next(self._serial)}
        token = f"eyJ9.{urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.signed"
        self._tokens[token] = claims
        return token

    def expire_logins(self):
        for claims in self._tokens.values():
            claims["exp"] = float("-inf")

    def ask(
        self,
        *,
        dag_id="report",
        run_id=None,
        task_id="approve",
        map_index=-1,
        starter=None,
        tags=None,
        timeout=None,
        handoff=None,
        waiting=True,
        custom_operator=False,
        **question,
    ):
        """The question is subject, body, options, defaults, multiple, params and assignees.

        `handoff` is the XCom's value, or a function of the task that gives it, such as `notifier()`.
        """
        plain = {"subject": "Publish the report?", "body": None, "options": ["Approve", "Reject"], "defaults": None}
        plain |= {"multiple": False, "params": {}, "assignees": []}
        assert question.keys() <= plain.keys()
        run_id = run_id or f"manual__2027-01-01T00:00:00+00:00_{next(self._serial)}"
        path = TaskPath(dag_id=dag_id, run_id=run_id, task_id=task_id, map_index=map_index)
        self.starters[dag_id, run_id] = starter or self.starters.get((dag_id, run_id))
        self.tags[dag_id] = self.tags.get(dag_id, ()) if tags is None else tags
        how = {"timeout": timeout, "handoff": handoff, "waiting": waiting, "custom_operator": custom_operator}
        self.tasks[path] = FakeTask(self, path, _as_stored(plain | question), **how)
        return self.tasks[path]

    def _new_id(self):
        return str(uuid.UUID(int=next(self._serial)))

    async def _handle(self, request):
        await asyncio.sleep(0)
        if self.down:
            raise httpx.ConnectError("connection refused")
        if self.proxy_status:
            return httpx.Response(self.proxy_status, html="<h1>Back soon</h1>")
        call = self._route(request)
        self.calls.append(call)
        self.counts[call.operation] += 1
        await _run_hook(self.before_call, call)
        for_person = self.plugin and PERSON_HEADER in request.headers
        try:
            response = self._serve(call, request, for_person)
        except _Refusal as refusal:
            response = httpx.Response(refusal.status, json={"detail": refusal.detail})
        if for_person:
            response.headers[PLUGIN_HEADER] = "1"
        await _run_hook(self.after_call, call)
        if self.delay:
            await asyncio.sleep(self.delay)
        if self.lose_replies and request.method == "PATCH":
            self.lose_replies -= 1
            raise httpx.ReadError("connection reset")
        return response

    def _route(self, request):
        query = parse_qs(request.url.query.decode())
        for name, method, pattern in _ROUTES:
            known = self.release >= (3, 2) or name not in _SINCE_3_2
            if known and method == request.method and (match := pattern.fullmatch(request.url.path)):
                return Call(name, match.groupdict(), query, self.now())
        return Call("unknown", {}, query, self.now())

    def _serve(self, call, request, for_person):
        if call.operation == "unknown" or (call.operation == "may_answer" and not for_person):
            if request.url.path.startswith("/api/"):
                return httpx.Response(404, json={"error": "API route not found"})
            return httpx.Response(200, html="<title>Airflow</title>")
        if call.operation == "login":
            login = json.loads(request.content)
            if login["username"] not in self.users or login["password"] != login["username"]:
                raise _Refusal(401, "Invalid credentials")
            return httpx.Response(201, json={"access_token": self.token(login["username"])})
        if call.operation == "openapi":
            return httpx.Response(200, json=self._openapi())
        if call.operation == "get_version":
            return httpx.Response(200, json={"version": self.version, "git_version": None})
        user = self._caller(request, for_person)
        if call.operation == "may_answer":
            body = self._may_answer(call, request)
        elif call.operation == "update_hitl_detail":
            body = self._update(call, request, user, for_person)
        elif call.operation == "me":
            body = {"id": user.username, "username": user.username}
        else:
            body = getattr(self, f"_{call.operation}")(call)
        return httpx.Response(200, json=body)

    def _caller(self, request, for_person):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        claims = self._tokens.get(token)
        live = claims and claims["exp"] > self.now()
        if for_person and (scheme != AUTH_SCHEME or not live):
            raise _plugin_refusal("bad_token", 401)
        if for_person and claims["sub"] != "bot":
            raise _plugin_refusal("wrong_caller")
        if not for_person and scheme != "Bearer":
            raise _Refusal(401, "Not authenticated")
        if not live:
            raise _Refusal(401, "Token Expired") if claims else _Refusal(403, "Invalid JWT token")
        return self.users[claims["sub"]]

    def _person(self, request):
        kind, _, value = request.headers[PERSON_HEADER].partition(":")
        value = unquote(value)
        found = [
            user
            for user in self.users.values()
            if (user.email.lower() == value.lower() if kind == "email" else user.username == value)
        ]
        if len(found) != 1:
            raise _plugin_refusal("ambiguous_user" if found else "unknown_user")
        if not found[0].active:
            raise _plugin_refusal("inactive_user")
        return found[0]

    def _may_answer(self, call, request):
        try:
            user = self._person(request)
        except _Refusal as refusal:
            return {"allowed": False, "reason": refusal.detail["hitl_slack"], "user": None}
        assigned = user.username in call.query.get("assignee", [user.username])
        reason = "no_permission" if not user.may_answer else None if assigned else "not_assigned"
        found = {"id": user.username, "username": user.username, "email": user.email}
        return {"allowed": reason is None, "reason": reason, "user": found}

    def _update(self, call, request, user, for_person):
        user = self._person(request) if for_person else user
        task = self._task(call.place)
        query = {name: values[0] for name, values in call.query.items()}
        task.patches.append(
            patch := Patch(task.id, json.loads(request.content), query, user.username, self.now(), task.state)
        )
        try:
            task._take(patch.body, user)
        except _Refusal as refusal:
            patch.status = refusal.status
            raise
        return {"responded_by" if key == "responded_by_user" else key: value for key, value in task.response.items()}

    def _task(self, place):
        path = TaskPath(run_id=place["dag_run_id"], **{key: place[key] for key in ("dag_id", "task_id", "map_index")})
        if path not in self.tasks:
            raise _Refusal(404, f"The Task Instance with dag_id: `{path.dag_id}` was not found")
        return self.tasks[path]

    def _get_hitl_detail(self, call):
        task = self._task(call.place)
        task._must_have_asked()
        return task.row()

    def _get_hitl_detail_try_detail(self, call):
        task, number = self._task(call.place), int(call.place["try_number"])
        if number not in task.history and number != task.try_number:
            raise _Refusal(404, "The Task Instance was not found")
        row = task.history.get(number) or self._get_hitl_detail(call)
        return row | {"task_instance": {key: value for key, value in row["task_instance"].items() if key != "id"}}

    def _get_hitl_details(self, call):
        query = {name: values[0] for name, values in call.query.items()}
        states = call.query.get("state")
        if states and not set(states) <= set(self._states()):
            raise _Refusal(422, f"Invalid value for state. Valid values are {', '.join(self._states())}")
        since, before = (
            datetime.fromisoformat(query[name]).timestamp() if name in query else float(unbounded)
            for name, unbounded in (("created_at_gte", "-inf"), ("created_at_lt", "inf"))
        )
        received = {"true": True, "false": False}.get(query.get("response_received"))
        found = [
            task
            for task in self.tasks.values()
            if task.state in (states or (task.state,))
            and task.stored
            and since <= task.created < before
            and received in (None, bool(task.response["responded_at"]))
        ]
        order = query.get("order_by", "created_at")
        moment = {"created_at": "created", "responded_at": "responded"}[order.lstrip("-")]
        found.sort(key=lambda task: (getattr(task, moment), task.id), reverse=order.startswith("-"))
        offset, limit = int(query.get("offset", 0)), min(int(query.get("limit", 50)), 100)
        return {"hitl_details": [task.row() for task in found[offset : offset + limit]], "total_entries": len(found)}

    def _get_xcom_entry(self, call):
        task = self._task(call.place | {"map_index": call.query.get("map_index", [-1])[0]})
        if task.xcom is None or call.place["xcom_key"] != XCOM_KEY:
            raise _Refusal(404, f"XCom entry with key: `{call.place['xcom_key']}` not found")
        return task.xcom

    def _get_dag_run(self, call):
        if (run := (call.place["dag_id"], call.place["dag_run_id"])) not in self.starters:
            raise _Refusal(404, "The DagRun was not found")
        return {"triggering_user_name": self.starters[run]}

    def _get_dag(self, call):
        if call.place["dag_id"] not in self.tags:
            raise _Refusal(404, "The Dag was not found")
        return {"tags": [{"name": name} for name in self.tags[call.place["dag_id"]]]}

    def _get_dags(self, call):
        offset, limit = int(call.query["offset"][0]), min(int(call.query["limit"][0]), 100)
        page = sorted(self.tags.items())[offset : offset + limit]
        dags = [{"dag_id": dag_id, "tags": [{"name": name} for name in tags]} for dag_id, tags in page]
        return {"dags": dags, "total_entries": len(self.tags)}

    def _states(self):
        return ["scheduled", "running", "success", "failed", *WAITING[: 2 if self.release >= (3, 3) else 1]]

    def _openapi(self):
        filters = [{"name": n} for n in ("state", "response_received", "order_by", "created_at_gte", "created_at_lt")]
        paths = {}
        for name, (method, path) in _OPERATIONS.items():
            if (self.release >= (3, 2) or name not in _SINCE_3_2) and (self.release >= (3, 1) or "hitl" not in name):
                paths.setdefault(path, {})[method.lower()] = {"operationId": name, "parameters": filters}
        payload = ["chosen_options", "params_input", *(["request_created_at"] if self.release >= (3, 4) else [])]
        schemas = {
            "TaskInstanceState": {"enum": self._states()},
            "UpdateHITLDetailPayload": {"properties": {name: {} for name in payload}},
        }
        return {"paths": paths, "components": {"schemas": schemas}}


def _plugin_refusal(code, status=403):
    return _Refusal(status, {"hitl_slack": code, "message": code.replace("_", " ")})


async def _run_hook(hook, call):
    if hook and inspect.isawaitable(result := hook(call)):
        await result
