"""The HTTP side of the fake Airflow, with its faults."""

import asyncio
import inspect
import json
import time
import uuid
from collections import Counter, deque
from itertools import count

import httpx

from hitl_slack.decision import DECISION_KEY
from hitl_slack.protocol import DECISION_HEADER, PEOPLE_KEY, PERSON_HEADER, PLUGIN_HEADER
from hitl_slack_bot.core.snapshot import TaskPath
from hitl_slack_bot.sources.airflow import AirflowClient, Password
from hitl_slack_bot.sources.hitl.client import HitlClient
from tests.support.fake_airflow.accounts import Accounts
from tests.support.fake_airflow.api import openapi, route
from tests.support.fake_airflow.errors import Refusal
from tests.support.fake_airflow.questions import as_stored
from tests.support.fake_airflow.reads import Reads
from tests.support.fake_airflow.review_chat import ReviewChats
from tests.support.fake_airflow.task import FakeTask, Patch

HOST = "http://airflow.test"
VERSIONS = ("3.1.8", "3.3.2", "3.4.1")
_OF_THE_PLUGIN = ("may_answer", "get_guard", "put_guard")


class FakeAirflow(Accounts, ReviewChats, Reads):
    """Faults are attributes:

    down           connections are refused
    proxy_status   a proxy gives HTML with this status, and Airflow sees nothing
    delay          seconds between a call's effect and its reply
    lose_replies   how many of the next PATCHes take effect and lose their reply
    before_call    called, and awaited if need be, with each Call before it takes effect; `after_call` after it
    plugin         whether the plugin runs
    provider       whether the common-ai provider is installed

    `secrets` lists what Airflow masks in a task's rendered fields. `guarded_routes` is what the plugin holds.
    `paused` holds DAG ids. A run goes on until `end_run`.
    """

    def __init__(self, version="3.3.2", now=time.time, *, plugin=True, token_lifetime=86400):
        self.now, self.plugin, self.token_lifetime = now, plugin, token_lifetime
        self.down, self.proxy_status, self.delay, self.lose_replies = False, None, 0, 0
        self.before_call = self.after_call = None
        self.tasks, self.starters, self.tags, self.users = {}, {}, {}, {}
        self.provider, self.chats = False, {}
        self.secrets, self.triggered_by_dag, self.guarded_routes = [], set(), []
        self.paused, self.ended_runs = set(), {}
        self.calls, self.counts = deque(maxlen=10_000), Counter()
        self.transport = httpx.MockTransport(self._handle)
        self._tokens, self._serial = {}, count(1)
        self.upgrade(version)
        for name in ("bot", "admin", "approver", "viewer"):
            self.add_user(name, may_answer=name != "viewer")

    def client(self, user="bot", **options):
        """Each user's password is their name."""
        return HitlClient(AirflowClient(HOST, Password(user, user), transport=self.transport, **options))

    def upgrade(self, version):
        self.version, self.release = version, tuple(map(int, version.split(".")[:2]))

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
        try_number=1,
        triggered_by_dag=False,
        **question,
    ):
        """The question is subject, body, options, defaults, multiple, params and assignees.

        `handoff` is the XCom's value, or a function of the task that gives it, such as `notifier()`.
        With a `try_number` over 1, the earlier tries failed before they asked.
        """
        plain = {"subject": "Publish the report?", "body": None, "options": ["Approve", "Reject"], "defaults": None}
        plain |= {"multiple": False, "params": {}, "assignees": []}
        assert question.keys() <= plain.keys()
        run_id = run_id or f"manual__2027-01-01T00:00:00+00:00_{next(self._serial)}"
        path = TaskPath(dag_id=dag_id, run_id=run_id, task_id=task_id, map_index=map_index)
        self.starters[dag_id, run_id] = starter or self.starters.get((dag_id, run_id))
        if triggered_by_dag:
            self.triggered_by_dag.add((dag_id, run_id))
        self.tags[dag_id] = self.tags.get(dag_id, ()) if tags is None else tags
        how = {"timeout": timeout, "handoff": handoff, "waiting": waiting, "custom_operator": custom_operator}
        self.tasks[path] = FakeTask(self, path, as_stored(plain | question), try_number=try_number, **how)
        return self.tasks[path]

    def end_run(self, task, state="success", *, failed_at=None):
        """Ends the run that `task` is in. `failed_at` names a task of it that asks nothing, and fails."""
        dag_id, run_id = task.path.dag_id, task.path.run_id
        if failed_at:
            failing = self.ask(dag_id=dag_id, run_id=run_id, task_id=failed_at, waiting=False)
            failing.stored = None
            failing.fail()
        self.ended_runs[dag_id, run_id] = ("failed" if failed_at else state, round(self.now(), 6))

    def resume_run(self, task):
        """As when its failed tasks are cleared."""
        del self.ended_runs[run := (task.path.dag_id, task.path.run_id)]
        for path, each in self.tasks.items():
            if (path.dag_id, path.run_id) == run and each.state == "failed":
                each.clear(start=False)

    def delete_run(self, task):
        del self.starters[run := (task.path.dag_id, task.path.run_id)]
        self.tasks = {path: each for path, each in self.tasks.items() if (path.dag_id, path.run_id) != run}

    def _new_id(self):
        # With the time, so that a second Airflow gives other ids, as a real one would.
        return str(uuid.UUID(int=int(self.now() * 1_000) << 32 | next(self._serial)))

    async def _handle(self, request):
        await asyncio.sleep(0)
        if self.down:
            raise httpx.ConnectError("connection refused")
        if self.proxy_status:
            return httpx.Response(self.proxy_status, html="<h1>Back soon</h1>")
        call = route(request, self.release, self.now())
        self.calls.append(call)
        self.counts[call.operation] += 1
        await _run_hook(self.before_call, call)
        for_person = self.plugin and (PERSON_HEADER in request.headers or call.operation.endswith("_guard"))
        try:
            response = self._serve(call, request, for_person)
        except Refusal as refusal:
            response = httpx.Response(refusal.status, json={"detail": refusal.detail})
        if for_person:
            response.headers[PLUGIN_HEADER] = "1"
        await _run_hook(self.after_call, call)
        if self.delay:
            await asyncio.sleep(self.delay)
        if self.lose_replies and call.operation in ("update_hitl_detail", "chat_answer"):
            self.lose_replies -= 1
            raise httpx.ReadError("connection reset")
        return response

    def _serve(self, call, request, for_person):
        lacks_provider = call.operation.startswith("chat_") and not self.provider
        if call.operation == "unknown" or lacks_provider or (call.operation in _OF_THE_PLUGIN and not for_person):
            if request.url.path.startswith("/api/"):
                return httpx.Response(404, json={"error": "API route not found"})
            return httpx.Response(200, html="<title>Airflow</title>")
        if call.operation == "login":
            login = json.loads(request.content)
            if login["username"] not in self.users or login["password"] != login["username"]:
                raise Refusal(401, "Invalid credentials")
            return httpx.Response(201, json={"access_token": self.token(login["username"])})
        if call.operation == "openapi":
            return httpx.Response(200, json=openapi(self.release))
        if call.operation == "get_version":
            return httpx.Response(200, json={"version": self.version, "git_version": None})
        if call.operation == "chat_health":
            return httpx.Response(200, json={"status": "ok"})
        user = self._caller(request, for_person)
        if call.operation == "may_answer":
            body = self._may_answer(call, request)
        elif call.operation == "chat_answer":
            body = self._answer_chat(call, request, self._person(request) if for_person else user)
        elif call.operation == "update_hitl_detail":
            return self._update(call, request, user, for_person)
        elif call.operation in ("create_xcom_entry", "update_xcom_entry"):
            return self._write_decision(call, json.loads(request.content), user)
        elif call.operation.endswith("_guard"):
            if call.operation == "put_guard":
                self.guarded_routes = json.loads(request.content)["routes"]
            body = {"routes": self.guarded_routes}
        elif call.operation == "me":
            body = {"id": user.username, "username": user.username}
        else:
            body = getattr(self, f"_{call.operation}")(call)
        return httpx.Response(200, json=body)

    def _update(self, call, request, caller, for_person):
        user = self._person(request) if for_person else caller
        task = self._task(call.place)
        query = {name: values[0] for name, values in call.query.items()}
        body = json.loads(request.content)
        people = body.pop(PEOPLE_KEY, None)
        task.patches.append(patch := Patch(task.id, body, query, user.username, self.now(), task.state))
        try:
            task._take(patch.body, user)
        except Refusal as refusal:
            patch.status = refusal.status
            raise
        taken = {"responded_by" if key == "responded_by_user" else key: value for key, value in task.response.items()}
        if not (self.plugin and people and caller.username == "bot"):
            return httpx.Response(200, json=taken)
        task._decided("slack", people)
        return httpx.Response(200, json=taken, headers={DECISION_HEADER: "1"})

    def _write_decision(self, call, body, user):
        if not (user.may_answer and user.may_write_xcoms):
            raise Refusal(403, "Forbidden")
        task, is_new = self._task(call.place | {"map_index": body["map_index"]}), "key" in body
        assert (body["key"] if is_new else call.place["xcom_key"]) == DECISION_KEY
        if is_new and task.decision:
            raise Refusal(409, "The XCom with mentioned task instance already exists.")
        task.decision = json.dumps(body["value"]) if self.release < (3, 2) else body["value"]
        return httpx.Response(201 if is_new else 200, json={"value": task.decision})


async def _run_hook(hook, call):
    if hook and inspect.isawaitable(result := hook(call)):
        await result
