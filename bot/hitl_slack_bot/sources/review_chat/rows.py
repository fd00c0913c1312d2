"""From Airflow's JSON about a task and its review, to a session without secrets."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from hitl_slack.params import cut_out
from hitl_slack_bot.core.drafts import Session
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.snapshot import Attempt, MaskedCopy, Snapshot
from hitl_slack_bot.sources.airflow.rows import Row, read_path, read_time
from hitl_slack_bot.sources.hitl import masking, rendered

_STATUSES: dict[str, Literal["waiting", "approved", "rejected", "revising", "timed_out"]] = {
    "pending_review": "waiting",
    "approved": "approved",
    "rejected": "rejected",
    "changes_requested": "revising",
    "max_iterations_exceeded": "revising",
    "timeout_exceeded": "timed_out",
}


@dataclass(frozen=True)
class Task:
    attempt: Attempt
    state: str | None
    queued: datetime
    masked_copies: dict[str, MaskedCopy]

    @property
    def snapshot(self) -> Snapshot:
        """Without the draft, which is read only once it is wanted."""
        return Snapshot(attempt=self.attempt, state=self.state, waiting=True, question=_as_body(""))


@dataclass(frozen=True, repr=False)
class Chat:
    """Its texts still hold the secrets that Airflow masks: never store or log one."""

    prompt: str
    session: Session


def read_task(row: Row, deployment: str) -> Task:
    """A review has no time of its own that stays the same, so the task's start stands for it."""
    started = row["start_date"] or row["run_after"]
    attempt = Attempt(
        path=read_path(row),
        id=row["id"],
        created_at=started,
        try_number=row["try_number"],
        deployment=deployment,
        kind="review_chat",
    )
    copies = rendered.masked_copies(row.get("rendered_fields") or {})
    return Task(attempt, row["state"], read_time(row["queued_when"] or started), copies)


def read_chat(row: Row) -> Chat:
    def said_by(role: str) -> dict[int, str]:
        return {each["iteration"]: each["content"] for each in row["conversation"] if each["role"] == role}

    latest = int(row["iteration"])
    # The worker stores a new draft in the session a moment before it does in the conversation.
    drafts = said_by("assistant") | {latest: row["current_output"]}
    return Chat(
        row["prompt"], Session(latest, row["max_iterations"], _STATUSES[row["status"]], drafts, said_by("human"))
    )


def hides_text(chat: Chat, task: Task) -> bool:
    """The prompt has a secret that cannot be located, and a draft may repeat it."""
    return not task.attempt.path.is_addressable or masking.unlocated(_as_body(chat.prompt), _prompt_copy(task))


def without_secrets(chat: Chat, task: Task) -> Session:
    session = chat.session
    secrets = masking.find_secrets(_as_body(chat.prompt), None, _prompt_copy(task))
    for draft in session.drafts.values():
        secrets |= masking.find_secrets(_as_body(draft), None, task.masked_copies)
    drafts, feedback = (
        {number: "" if hides_text(chat, task) else cut_out(text, secrets) for number, text in texts.items()}
        for texts in (session.drafts, session.feedback)
    )
    return Session(session.latest, session.limit, session.status, drafts, feedback)


def _prompt_copy(task: Task) -> dict[str, MaskedCopy]:
    return {"body": task.masked_copies["prompt"]} if "prompt" in task.masked_copies else {}


def _as_body(text: str) -> Question:
    return Question(subject="", body=text, options=())
