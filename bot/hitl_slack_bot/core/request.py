"""A request as the bot remembers it. These models are stored as JSON: a new field needs a default."""

from typing import Literal

from pydantic import AliasChoices, Field

from hitl_slack.rules import Rules
from hitl_slack_bot.core.question import AirflowUser, Answer, Frozen, Question, fingerprint
from hitl_slack_bot.core.snapshot import Attempt, MaskedCopy, Response, TaskPath, key_suffix

THREAD_CARDS = 20
"""How many indexes of a mapped task get a card of their own."""


class Who(Frozen):
    """A person as the audit names them."""

    slack_user: str | None = None
    email: str | None = None
    airflow_user: str | None = None


class Terms(Frozen):
    """All that decides who may answer. Many requests share their terms, so an inbox judges each set once."""

    dag_id: str
    task_id: str
    deployment: str = ""
    tags: tuple[str, ...] = ()
    starter: str | None = None
    assignees: tuple[AirflowUser, ...] = ()
    restrictions: tuple[Rules, ...] = ()
    """Each notifier's rules."""
    obstacle: str | None = None
    """Why this request can never be answered in Slack, whatever the routes say."""
    hidden_by: Literal["rule", "no_route"] | None = None
    """Why the current card has had to hide the body. It goes on hiding it, so that no edit shows more than before."""
    escalated: bool = False
    """The escalation has gone out, so deputies may answer."""
    earlier_approvers: tuple[Who, ...] | None = ()
    """Who approved the tasks that `not_approver_of` names. None when that cannot be told."""


class Vote(Frozen):
    user: str
    identity: str
    """The same for two Slack accounts of one Airflow user."""
    who: Who | None = None
    at: float | None = None
    reason: str | None = None
    fits: tuple[str, ...] = ()
    """The ids of the sign-off's parts that this person may sign for."""
    deputy_for: tuple[str, ...] = ()
    """Those of them, and "" for the plain list of approvers, where they count only as a deputy."""
    part: str | None = None
    """The name of the part that the vote counted for. Like `deputy`, it is set when the answer is decided."""
    deputy: bool = False
    audited_as: tuple[str | None, bool] = (None, False)
    """`part` and `deputy` as they stood when the vote was cast."""


class Sent(Frozen):
    """Written before a PATCH, so that after a crash or a lost reply the bot reads back instead of sending blind."""

    click: str
    answer: Answer
    users: tuple[str, ...]
    account: str | None
    at: float
    votes: tuple[Vote, ...] = ()
    who: Who | None = None
    batch: str | None = None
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
    votes: tuple[Vote, ...] = ()
    task: Literal["running", "done", "failed", "restarted", "skipped"] = "running"
    """What became of the task. The request is followed until this is no longer `running`."""
    feedback: str | None = None
    """What an agent was asked to change in its draft."""
    has_next_draft: bool = False


class GuardRecord(Frozen):
    """What the plugin's guard noted of an answer that was given in Airflow."""

    who: Who
    overrode: tuple[str, ...] = ()


class RunStatus(Frozen):
    """What became of the run after the answer."""

    state: Literal["running", "succeeded", "failed", "rejected", "deleted"] = "running"
    """`rejected` is a run that failed only because another request in it was rejected."""
    ended_at: float | None = None
    failed_task: TaskPath | None = None
    """The first to fail. None if no task did, as when the run timed out or was marked failed."""


class Links(Frozen):
    """Pages of Airflow's UI."""

    request: str
    run: str
    home: str
    result: str
    """The log of the task that failed the run, or else the run's own page."""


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
    moves: int = 0
    """How many earlier cards the request has left behind as stubs."""
    extra_card: bool = False
    """An index past `THREAD_CARDS` that has a card all the same."""
    base_url: str | None = None
    home: str | None = None
    """Its Airflow's address, for the links on its card once that is no longer configured."""
    seen_at: float
    deadline: float | None = None
    map_label: str | None = None
    withheld: tuple[str, ...] = ()
    """Options that are known to fail the task."""
    why_no_buttons: str | None = Field(None, validation_alias=AliasChoices("why_no_buttons", "link_only"))
    """Why the card offers no answer, as last reviewed."""
    dead_end: Literal["assigned", "guarded"] | None = None
    """Why Airflow would refuse an approval too, where the card offers none."""
    bypass: str | None = None
    """Says which rules the ending went round."""
    guard_record: GuardRecord | None = None
    open_parts: tuple[str, ...] = ()
    """The parts of a sign-off in order whose people have been told that it is their turn."""
    proposal: Answer | None = None
    votes: tuple[Vote, ...] = ()
    sent: Sent | None = None
    reminded: tuple[str, ...] = ()
    outcome: Outcome | None = None
    run: RunStatus | None = None
    """None unless the answer let the run go on."""
    paused: bool = False
    """Its DAG is paused."""
    used_clicks: tuple[str, ...] = ()
    """The clicks whose feedback led to this draft. One whose reply was lost may still be queued."""
    masked_copies: dict[str, MaskedCopy] = Field(default_factory=dict)
    """They locate the secrets in an agent's later drafts, and Airflow prunes its own as newer runs start."""

    @property
    def key(self) -> str:
        return self.attempt.key

    @property
    def path(self) -> TaskPath:
        return self.attempt.path

    @property
    def is_repeat(self) -> bool:
        return self.attempt.try_number > 1

    @property
    def waiting_since(self) -> float:
        """Before Airflow 3.4, a repeat attempt keeps the time at which the first one asked. A draft has no time."""
        return self.seen_at if self.is_repeat or self.draft_number else self.attempt.created.timestamp()

    @property
    def draft_number(self) -> int | None:
        return self.question.draft.number if self.question.draft else None

    @property
    def awaits_draft(self) -> bool:
        """Changes were asked for, and the agent's next draft will open the request again."""
        return self.status == "revising"

    @property
    def subject(self) -> str:
        return self.question.subject.strip() or f"{self.path.task_id} needs an answer"

    @property
    def thread(self) -> str:
        """The message under which reminders and mentions go."""
        return self.group or self._card_id

    @property
    def card(self) -> str | None:
        """The id of the message that is its card now. Most indexes of a large mapped task have none."""
        return self._card_id if self.extra_card or self.attempt.path.map_index < THREAD_CARDS else None

    @property
    def _card_id(self) -> str:
        return f"{self.key}.{self.moves}" if self.moves else self.key

    @property
    def votes_id(self) -> str:
        return fingerprint(self.proposal_id, [vote.user for vote in self.votes]) if self.votes else ""

    @property
    def proposal_id(self) -> str | None:
        return fingerprint(self.proposal.model_dump_json()) if self.proposal else None

    @property
    def status(self) -> str:
        """One word for counting the indexes of a mapped task."""
        outcome = self.outcome
        if outcome is None:
            return "no_buttons" if self.why_no_buttons else "waiting"
        if outcome.kind != "answered" or outcome.answer is None:
            return outcome.kind
        if self.question.is_sent_back_by(outcome.answer.options):
            return "revising" if outcome.task == "running" else "failed"
        if self.question.is_rejected_by(outcome.answer.options):
            return "rejected"
        if outcome.task in ("failed", "restarted"):
            return "failed"
        return "approved" if self.question.is_approval else "answered"


def read_card_id(card: str) -> tuple[str, int]:
    """The request's key, and how many moves it had made when it got this card."""
    key, _, moves = card.partition(".")
    return key, int(moves or 0)


def group_of(attempt: Attempt, target: str) -> str | None:
    """What the indexes under one parent share. Each pass of a loop has a region, and so a parent, of its own."""
    path = attempt.path
    if path.map_index < 0:
        return None
    loop_pass = path.region[:1] if path.region else ()
    group = fingerprint(path.dag_id, path.run_id, path.task_id, attempt.try_number, target, *loop_pass)
    return group + key_suffix(attempt.deployment)
