"""The common-ai provider's review chat. tests/sources/test_review_chat_contract.py keeps it honest."""

import json
from datetime import datetime

from hitl_slack.review_chat import SESSION_KEY
from hitl_slack_bot.core.snapshot import TaskPath
from tests.support.fake_airflow.errors import Refusal
from tests.support.fake_airflow.task import iso

WORKER_POLLS_AFTER = 1.0
_STATUSES = {"approve": "approved", "reject": "rejected", "feedback": "changes_requested"}


class FakeChat:
    """An agent under review. Its next draft is the last one with the feedback added, after `writes_for` seconds.

    `posts` has each answer that was taken, as (action, draft number, user).
    """

    def __init__(self, airflow, path, draft, prompt, limit, writes_for):
        self.airflow, self.path, self.prompt, self.limit, self.writes_for = airflow, path, prompt, limit, writes_for
        self.run_after, self.try_number, self.posts = airflow.now(), 0, []
        self.created_at, self.xcom = iso(self.run_after), None
        self.start(draft)

    def start(self, draft=None):
        """A new try. With no draft yet, the session of the last try is still there, as it is for a moment."""
        self.id, self.try_number, self.started = self.airflow._new_id(), self.try_number + 1, self.airflow.now()
        self._state, self._due = "running", None
        if draft is not None:
            self.first_draft(draft)

    def first_draft(self, draft):
        self.drafts, self.feedback, self.decision = [draft], [], None
        self._write("pending_review")

    @property
    def state(self):
        if self._due and self._due <= self.airflow.now():
            self._act()
        return self._state

    def end(self, state="failed"):
        """As when the worker is killed, or the task is marked."""
        self._state, self._due = state, None

    def time_out(self):
        self._write("timeout_exceeded")
        self.end()

    def answer(self, action, feedback=None, user="admin"):
        if self.session()["status"] != "pending_review":
            raise Refusal(409, f"Session is '{self.status}', expected 'pending_review'.")
        self.posts.append((action, len(self.drafts), user))
        self.feedback += [feedback] * (action == "feedback")
        self._write(_STATUSES[action])
        if self._state == "running":
            self._due = self.airflow.now() + (self.writes_for if action == "feedback" else WORKER_POLLS_AFTER)
        return self.session()

    def session(self):
        is_over = self.state != "running"
        said = {"assistant": self.drafts, "human": self.feedback}
        conversation = [
            {"role": role, "content": text, "iteration": number}
            for role, texts in said.items()
            for number, text in enumerate(texts, 1)
        ]
        return {
            "status": self.status,
            "iteration": len(self.drafts),
            "max_iterations": self.limit,
            "prompt": self.prompt,
            "current_output": self.drafts[-1],
            "conversation": conversation,
            "task_completed": is_over,
        }

    def task_instance(self):
        masked = self.prompt
        for secret in self.airflow.secrets:
            masked = masked.replace(secret, "***")
        return {
            **self.path.model_dump(include={"dag_id", "task_id", "map_index"}),
            "id": self.id,
            "dag_run_id": self.path.run_id,
            "try_number": self.try_number,
            "state": self.state,
            "run_after": iso(self.run_after),
            "queued_when": iso(self.started),
            "start_date": iso(self.started),
            "rendered_fields": {"prompt": masked},
        }

    def _act(self):
        self._due = None
        if self.status != "changes_requested":
            self.end("success" if self.status == "approved" else "failed")
        elif len(self.drafts) >= self.limit:
            self._write("max_iterations_exceeded")
            self.end()
        else:
            self.drafts.append(f"{self.drafts[-1]} {self.feedback[-1]}")
            self._write("pending_review")

    def _write(self, status):
        # Later than the last write, even when the test's clock stands still.
        self.status, self.written = status, max(self.airflow.now(), getattr(self, "written", 0) + 1e-5)


class ReviewChats:
    """The part of FakeAirflow that has agents under review. Its lists stand before those of `Reads`."""

    def review(self, draft="Dear customer.", *, run_id=None, map_index=-1, starter=None, tags=(), **how):
        how = {"prompt": "Draft a reply", "limit": 5, "writes_for": 5} | how
        run_id = run_id or f"run-{next(self._serial)}"
        path = TaskPath(dag_id="support", run_id=run_id, task_id="reply", map_index=map_index)
        self.starters[path.dag_id, run_id], self.tags[path.dag_id] = starter, tags
        self.chats[path] = FakeChat(self, path, draft, **how)
        return self.chats[path]

    def _chat(self, call):
        query = {name: values[0] for name, values in call.query.items()}
        if (path := TaskPath(**{name: query[name] for name in TaskPath.model_fields if name in query})) in self.chats:
            return self.chats[path]
        raise Refusal(404, {"message": "No matching session found.", "task_active": False})

    def _chat_find(self, call):
        return self._chat(call).session()

    def _answer_chat(self, call, request, user):
        if not user.may_answer:
            raise Refusal(403, "Forbidden")
        feedback = json.loads(request.content or "{}").get("feedback")
        if call.place["action"] == "feedback" and not feedback.strip():
            raise Refusal(400, "Feedback is required when requesting changes.")
        return self._chat(call).answer(call.place["action"], feedback, user.username)

    def _task(self, place):
        path = TaskPath(run_id=place["dag_run_id"], **{key: place[key] for key in ("dag_id", "task_id", "map_index")})
        return self.chats.get(path) or super()._task(place)

    def _get_task_instances(self, call):
        if call.query.get("state") != ["running"]:
            return super()._get_task_instances(call)
        rows = [chat.task_instance() for chat in self.chats.values() if chat.state == "running"]
        return _page(call, "task_instances", sorted(rows, key=lambda row: row[call.query["order_by"][0]]))

    def _get_xcom_entries(self, call):
        if call.query.get("xcom_key") != [SESSION_KEY]:
            return super()._get_xcom_entries(call)
        since = datetime.fromisoformat(call.query["run_after_gte"][0]).timestamp()
        chats = [chat for chat in self.chats.values() if chat.state and chat.run_after >= since - 1e-6]
        if self.release >= (3, 2) and call.query.get("order_by") == ["-timestamp"]:
            chats.sort(key=lambda chat: -chat.written)
        rows = [chat.path.model_dump(exclude={"region"}) | {"timestamp": iso(chat.written)} for chat in chats]
        return _page(call, "xcom_entries", rows)


def _page(call, name, rows):
    offset, limit = int(call.query.get("offset", [0])[0]), min(int(call.query["limit"][0]), 100)
    return {name: rows[offset : offset + limit], "total_entries": len(rows)}
