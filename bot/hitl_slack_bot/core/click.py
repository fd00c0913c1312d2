"""What a person did in Slack, and the record of what came of it. Stored as JSON: a new field needs a default."""

from typing import Any, Literal

from pydantic import Field

from hitl_slack_bot.core.question import Answer, Frozen
from hitl_slack_bot.core.request import Request


class Place(Frozen):
    """Where a person acted, and so where to tell them what happened."""

    surface: Literal["card", "home", "list"] = "card"
    channel: str | None = None
    thread_ts: str | None = None
    view_id: str | None = None
    group: str | None = None
    page: int = 0


class Click(Frozen):
    id: str
    key: str
    user: str
    at: float
    place: Place
    intent: Literal["answer", "endorse", "withdraw", "recount"] = "answer"
    """The bot makes a `recount` itself, in the last voter's name, when a change of rules lets the votes suffice."""
    option: int | None = None
    answer: Answer | None = None
    """From a form; a button gives `option` instead."""
    proposal_id: str | None = None
    batch: str | None = None


class Batch(Frozen):
    """One answer to many indexes of a mapped task: exactly those that the person was shown."""

    id: str
    user: str
    option: int
    label: str
    keys: tuple[str, ...]
    place: Place
    link: str


Result = Literal["answered", "voted", "withdrew", "refused", "late", "dropped", "unconfirmed", "task_failed"]


class AuditRecord(Frozen):
    at: float
    result: Result
    via: Literal["slack", "airflow", "timeout"] = "slack"
    slack_user: str | None = None
    email: str | None = None
    airflow_user: str | None = None
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None
    try_number: int | None = None
    attempt: str | None = None
    subject: str | None = None
    options: tuple[str, ...] = ()
    values: dict[str, Any] = Field(default_factory=dict)
    reason: str | None = None
    batch: str | None = None


def audit_record(
    request: Request | None, result: Result, at: float, answer: Answer | None = None, **more: Any
) -> AuditRecord:
    if request:
        attempt = request.attempt
        more |= attempt.path.model_dump()
        more |= {"try_number": attempt.try_number, "attempt": attempt.id, "subject": request.question.subject}
    if answer:
        more |= {"options": answer.options, "values": answer.values}
    return AuditRecord(at=at, result=result, **more)
