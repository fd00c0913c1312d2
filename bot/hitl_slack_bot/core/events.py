"""What can happen to a request. `tracking/recorder.py` turns each event into audit records and notes."""

from collections.abc import Iterator
from dataclasses import dataclass

from hitl_slack_bot.core import wording
from hitl_slack_bot.core.audit import Result
from hitl_slack_bot.core.click import Click
from hitl_slack_bot.core.message import MessageRef, Note
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.request import Outcome, Request, Who


@dataclass(frozen=True)
class Placed:
    """The request is new or has moved, and so needs a card."""

    mention: tuple[str, ...] = ()
    offer: MessageRef | None = None


@dataclass(frozen=True)
class ClickSettled:
    click: Click
    result: Result
    note: Note | None = None
    answer: Answer | None = None
    who: Who | None = None


@dataclass(frozen=True)
class VotesTakenBack:
    users: frozenset[str]
    why: Note


@dataclass(frozen=True)
class Reminded:
    note: Note
    occasion: str
    until: float | None


@dataclass(frozen=True)
class Answered:
    outcome: Outcome
    replaces: tuple[str, ...]
    """Those whose answer from Slack this one overwrote."""


@dataclass(frozen=True)
class TaskFailed:
    """The task did not carry out an answer from Slack."""

    outcome: Outcome
    correction: str


@dataclass(frozen=True)
class Ended:
    """It is known, or known better than before, how the request ended."""

    is_first: bool


@dataclass(frozen=True)
class PartOpened:
    names: tuple[str, ...]
    people: frozenset[str]


@dataclass(frozen=True)
class Bypassed:
    text: str
    people: frozenset[str]


@dataclass(frozen=True)
class Revised:
    """The agent has written its next draft."""

    earlier: Request


@dataclass(frozen=True)
class RunEnded:
    approvers: frozenset[str]
    """Whom to mention in the thread."""
    starters: frozenset[str]
    maybe_told_since: float | None
    """Set if it ended before this leader began: a store restored from a backup forgets what was said since."""


Event = (
    Revised
    | PartOpened
    | Bypassed
    | Placed
    | ClickSettled
    | VotesTakenBack
    | Reminded
    | Answered
    | TaskFailed
    | Ended
    | RunEnded
)


def outcome_events(was: Outcome | None, request: Request) -> Iterator[Event]:
    now = request.outcome
    if now is None or now == was:
        return
    if now.answer and not (was and was.answer and (was.answer.options, was.by) == (now.answer.options, now.by)):
        yield Answered(now, was.slack_users if was else ())
    correction = wording.afterwards(request.question, now)
    if correction and now.slack_users and (was is None or was.task != now.task):
        yield TaskFailed(now, correction)
    if _is_definite(now) and not request.awaits_draft:
        yield Ended(is_first=not _is_definite(was) or request.but(outcome=was).awaits_draft)


def _is_definite(outcome: Outcome | None) -> bool:
    return outcome is not None and (outcome.kind, outcome.task) != ("unanswered", "running")
