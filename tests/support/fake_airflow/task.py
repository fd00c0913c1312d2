"""One task's life: asking, waiting, being answered, timing out and being cleared."""

from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime

from hitl_slack import decision
from hitl_slack_bot.core.question import Answer
from tests.support.fake_airflow.accounts import User
from tests.support.fake_airflow.errors import Refusal
from tests.support.fake_airflow.questions import accepts, as_stored, offers

WORKER_LINGERS = 5.0
RESUMES_AFTER = 1.0
WAITING = ("deferred", "awaiting_input")
_NO_RESPONSE = {"responded_at": None, "responded_by_user": None, "chosen_options": None, "params_input": {}}


def iso(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")


@dataclass
class Patch:
    attempt_id: str
    body: dict
    query: dict
    user: str
    at: float
    task_state: str | None
    status: int = 200


class FakeTask:
    """`failure` says why it failed: early, invalid, timeout or failed. `patches` has those of every attempt.

    `xcom` is the hand-off's entry, and `decision` the value of the decision XCom.
    """

    def __init__(self, airflow, path, question, *, timeout, handoff, waiting, custom_operator, try_number):
        self.airflow, self.path, self.question = airflow, path, question
        self.timeout, self.handoff, self.custom_operator = timeout, handoff, custom_operator
        self.patches, self.history = [], {}
        self.stored = self.xcom = self.decision = self.failure = self._due = self.ended_at = None
        self.id, self.try_number, self.response = airflow._new_id(), try_number - 1, _NO_RESPONSE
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
        # Later than any earlier question, even when the test's clock stands still.
        self.started = round(max(self.airflow.now(), getattr(self, "created", 0) + 1e-6), 6)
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
        self._state = self._due = self.failure = self.ended_at = self.decision = None
        self.question = self.question | as_stored(changes)
        if self.airflow.release >= (3, 4):
            self.stored = None
        if start:
            self.start(waiting=waiting)

    def answer_in_ui(self, *options, values=None, user="admin"):
        """Whether Airflow took it. A person is taken to be slower than the worker.

        No guard stands in the way here, as for one of `override_users`. The guard is tested on a real Airflow.
        """
        body = {"chosen_options": list(options or self.question["options"][:1]), "params_input": values or {}}
        try:
            self._take(body, person := self.airflow.users.get(user) or User(user), can_be_early=False)
        except Refusal:
            return False
        if self.airflow.plugin:
            self._decided("airflow", [decision.in_airflow(user, person.email, self.responded)])
        return True

    def hold(self):
        """As on a paused DAG, where an answered task does not resume."""
        self._due = None

    def skip(self):
        self._state, self._due = "skipped", None

    def _decided(self, via, people):
        about = {"options": self.response["chosen_options"], "attempt": self.id, "at": decision.iso(self.responded)}
        self.decision = {**about, "via": via, "people": people, "overrode": []}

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
        task = self.task_instance() | ({"rendered_fields": {}} if self.airflow.release < (3, 2) else {})
        received = {"response_received": bool(self.response["responded_at"])}
        return {**self.stored, **self.response, **received, "created_at": self.created_at, "task_instance": task}

    def task_instance(self):
        state = self.state
        return {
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
            "start_date": iso(self.started),
            "rendered_fields": {key: self._rendered(self.question[key]) for key in ("subject", "body")},
        }

    def _rendered(self, text):
        if not isinstance(text, str):
            return text
        masked = text
        for secret in self.airflow.secrets:
            masked = masked.replace(secret, "***")
        if len(text) <= 4096:
            return masked
        kept = f"{masked[:4017]!r}... " if self.airflow.release < (3, 2) else f"{masked[:4015].rstrip()}..."
        return f"Truncated. You can change this behaviour in [core]max_templated_field_length. {kept}"

    def _ask(self, changes, *, renew, waiting):
        self.question = self.question | as_stored(changes)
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
            raise Refusal(403, "Forbidden")
        if not options:
            raise Refusal(422, [{"type": "too_short", "loc": ["body", "chosen_options"]}])
        self._must_have_asked()
        if self.response["responded_at"]:
            raise Refusal(409, "Human-in-the-loop detail has already been updated")
        if release >= (3, 4) and body.get("request_created_at", self.created_at) != self.created_at:
            raise Refusal(409, "The Human-in-the-loop request was replaced after it was loaded.")
        if (assigned := self.stored["assigned_users"]) and user.username not in [each["id"] for each in assigned]:
            raise Refusal(403, f"User={user.username} (id={user.username}) is not a respondent for the task.")
        if release >= (3, 3) and not offers(self.stored, options):
            raise Refusal(400, f"Invalid options {options}")
        if release >= (3, 4) and not accepts(self.stored, values):
            raise Refusal(400, f"Invalid input {values}")
        if release >= (3, 4) and state not in WAITING:
            raise Refusal(409, "The Task Instance is no longer waiting for a response")
        self._store(now, options, values, {"id": user.username, "name": user.username})
        if state in WAITING:
            early = can_be_early and release < (3, 4) and now - self.waiting_since < WORKER_LINGERS
            valid = offers(self.question, options) and accepts(self.question, values)
            self._resume(now, "early" if early else None if valid else "invalid")

    def _must_have_asked(self):
        if self.stored is None:
            raise Refusal(404, f"Human-in-the-loop detail does not exist for Task Instance with id {self.id}")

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
    *("logical_date", "duration", "hostname", "unixname", "queue", "priority_weight", "operator"),
    *("operator_name", "queued_when", "scheduled_when", "pid", "executor", "note", "trigger", "triggerer_job"),
    "dag_version",
)
