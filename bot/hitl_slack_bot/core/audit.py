"""The record of an answer, a vote or a refusal. Stored as JSON: a new field needs a default, and goes last."""

from typing import Any, Literal

from pydantic import Field

from hitl_slack_bot.core.aliases import qualified
from hitl_slack_bot.core.question import Answer, Frozen
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.snapshot import deployment_of

Result = Literal[
    "answered",
    "voted",
    "withdrew",
    "refused",
    "late",
    "dropped",
    "unconfirmed",
    "task_failed",
    "bypassed",
    "reassigned",
]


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
    part: str | None = None
    deputy: bool = False
    request: str | None = None
    deployment: str | None = None
    route: str | None = None
    asked_at: float | None = None
    card: str | None = None
    link_only: bool = False
    """The text that `shown` stands for is not kept."""
    shown: str | None = None
    """The digest of the question."""
    rules: str | None = None
    """The digest of the rules in force."""

    @property
    def airflow(self) -> str:
        """The deployment's name. Empty where `deployment` is an address, for want of one."""
        return "" if "/" in (self.deployment or "") else self.deployment or ""

    @property
    def names(self) -> list[str]:
        username = self.airflow_user and qualified(self.airflow_user, deployment_of(self.request or ""))
        return [name for name in (self.slack_user, self.email, username) if name]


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
