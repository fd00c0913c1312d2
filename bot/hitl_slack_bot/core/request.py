"""A request as the bot remembers it. These models are stored as JSON: a new field needs a default."""

from typing import Any, Literal, Self

from hitl_slack_bot.core.question import AirflowUser, Answer, Frozen, Question, fingerprint
from hitl_slack_bot.core.snapshot import Attempt, Response

THREAD_CARDS = 20
"""How many indexes of a mapped task get a card of their own."""


class Restriction(Frozen):
    """How one notifier narrows the route."""

    approvers: tuple[str, ...] | None = None
    approvals: int = 1
    self_approval: bool = True
    confirm: bool = False
    link_only: bool = False


class Terms(Frozen):
    """All that decides who may answer. Many requests share their terms, so an inbox judges each set once."""

    dag_id: str
    task_id: str
    tags: tuple[str, ...] = ()
    starter: str | None = None
    assignees: tuple[AirflowUser, ...] = ()
    restrictions: tuple[Restriction, ...] = ()
    obstacle: str | None = None
    """Why this request can never be answered in Slack, whatever the routes say."""


class Vote(Frozen):
    user: str
    identity: str
    """The same for two Slack accounts of one Airflow user."""


class Sent(Frozen):
    """Written before a PATCH, so that after a crash or a lost reply the bot reads back instead of sending blind."""

    click: str
    answer: Answer
    users: tuple[str, ...]
    account: str | None
    at: float
    reply: Response | None = None
    given_up: bool = False
    """The click was settled as unconfirmed, so a later confirmation is news to the person and the audit."""

    def explains(self, response: Response) -> bool:
        if self.reply and response.at == self.reply.at:
            return True
        return response.by is not None and response.by.id == self.account and response.answer == self.answer


Ending = Literal["answered", "defaulted", "timed_out", "unanswered", "moved_on", "cleared", "deleted"]


class Outcome(Frozen):
    kind: Ending
    at: float
    answer: Answer | None = None
    by: AirflowUser | None = None
    slack_users: tuple[str, ...] = ()
    """Who gave the answer, when it came through the bot."""
    task: Literal["running", "done", "failed", "restarted", "skipped"] = "running"
    """What became of the task. The request is followed until this is no longer `running`."""


class Request(Frozen):
    attempt: Attempt
    question: Question
    terms: Terms
    target: str
    """The channel or person that the card goes to."""
    routed: bool = False
    """The target came from the route, not from a notifier."""
    group: str | None = None
    """The parent message that the indexes of a mapped task share."""
    base_url: str | None = None
    seen_at: float
    deadline: float | None = None
    map_label: str | None = None
    withheld: tuple[str, ...] = ()
    """Options that are known to fail the task."""
    link_only: str | None = None
    """Why the card offers no answer, as last reviewed."""
    proposal: Answer | None = None
    votes: tuple[Vote, ...] = ()
    sent: Sent | None = None
    reminded: tuple[str, ...] = ()
    outcome: Outcome | None = None

    @property
    def key(self) -> str:
        return self.attempt.key

    @property
    def thread(self) -> str:
        """The message under which reminders and mentions go."""
        return self.group or self.key

    @property
    def has_card(self) -> bool:
        return self.attempt.path.map_index < THREAD_CARDS

    @property
    def proposal_id(self) -> str | None:
        return fingerprint(self.proposal.model_dump_json()) if self.proposal else None

    @property
    def status(self) -> str:
        """One word for counting the indexes of a mapped task."""
        outcome = self.outcome
        if outcome is None:
            return "link_only" if self.link_only else "waiting"
        if outcome.kind != "answered" or outcome.answer is None:
            return outcome.kind
        if self.question.is_rejected_by(outcome.answer.options):
            return "rejected"
        if outcome.task in ("failed", "restarted"):
            return "failed"
        return "approved" if self.question.is_approval else "answered"

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
