"""An answer's progress, and the next step that it calls for. Times are on the monotonic clock."""

from collections.abc import Sequence
from dataclasses import dataclass

from hitl_slack_bot.core import notes, votes
from hitl_slack_bot.core.audit import Result
from hitl_slack_bot.core.click import Click
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.policy import Eligibility
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.request import Request

READ_IS_FRESH = 3
"""An answer is sent only this soon after a read, since not every Airflow can check which attempt it is for."""

_READ_BACK_EVERY = 2


@dataclass(frozen=True)
class Checked:
    """What the lookups said of the click."""

    answer: Answer | Note
    clicker: Eligibility
    can_see_card: bool
    voters: Sequence[Eligibility] = ()


@dataclass(frozen=True)
class Progress:
    click: Click
    request: Request
    """The latest that is known, which the store may not hold yet."""
    resend_after: float
    """An answer that got no reply counts as never applied only once Airflow still shows none at this time."""
    gave_up: bool = False
    checked: Checked | None = None
    read_at: float | None = None
    earliest_answer: float = 0
    refusal: Note | None = None
    """A refusal that does not come from the rules, such as Airflow's own."""

    @property
    def was_sent(self) -> bool:
        return self.request.sent is not None and self.request.sent.click == self.click.id

    @property
    def objection(self) -> Note | None:
        """Why the rules or the form refuse the click."""
        assert self.checked
        answer, clicker = self.checked.answer, self.checked.clicker
        rejecting = isinstance(answer, Note) or self.request.question.is_rejected_by(answer.options)
        unseen = None if self.checked.can_see_card else notes.NOT_VISIBLE
        return clicker.refusal(rejecting=rejecting) or unseen or (answer if isinstance(answer, Note) else None)


@dataclass(frozen=True)
class Check:
    pass


@dataclass(frozen=True)
class Read:
    pass


@dataclass(frozen=True)
class Wait:
    seconds: float


@dataclass(frozen=True)
class TakeBack:
    users: frozenset[str]


@dataclass(frozen=True)
class Settle:
    request: Request
    result: Result
    note: Note | None = None
    cancels: Sequence[Click] = ()


Step = Check | Read | Wait | TakeBack | votes.Decided | Settle


def next_step(progress: Progress, now: float) -> Step:
    request, click = progress.request, progress.click
    if click.id in request.used_clicks:
        return Settle(request, "answered")
    if request.outcome:
        return _after_the_end(progress)
    if click.draft != request.draft_number:
        return Settle(request, "refused", notes.EARLIER_DRAFT)
    if progress.refusal:
        return _refuse(progress, progress.refusal)
    cannot_read_back = progress.gave_up or (progress.checked and progress.checked.clicker.rules.is_removed)
    if cannot_read_back and request.sent and progress.was_sent:
        return Settle(request.but(sent=request.sent.but(given_up=True)), "unconfirmed", notes.UNCONFIRMED)
    if progress.gave_up:
        return Settle(request, "dropped", notes.DROPPED)
    if progress.checked is None:
        return Check()
    # An answer that is already on its way cannot be refused until it is known not to have arrived.
    if (objection := progress.objection) and not progress.was_sent:
        return _refuse(progress, objection)
    if progress.read_at is None:
        return Read()
    if request.sent and now < progress.resend_after:
        return Wait(_READ_BACK_EVERY)
    return _refuse(progress, objection) if objection else _count(progress, progress.checked, now)


def _count(progress: Progress, checked: Checked, now: float) -> Step:
    assert isinstance(checked.answer, Answer) and progress.read_at is not None
    if lapsed := frozenset(voter.person.id for voter in checked.voters if voter.refusal()):
        return TakeBack(lapsed)
    if repeats := votes.repeats({voter.person.id: voter.vote.identity for voter in checked.voters}):
        return TakeBack(repeats)
    # A voter's groups may have changed since they voted.
    current = {voter.person.id: voter.vote for voter in checked.voters}
    earlier = tuple(
        current[vote.user].but(at=vote.at, reason=vote.reason, audited_as=vote.audited_as)
        for vote in progress.request.votes
    )
    vote = checked.clicker.vote.but(at=progress.click.at, reason=progress.click.reason)
    counted = votes.cast(progress.request.but(votes=earlier), vote, checked.answer, checked.clicker.rules)
    if isinstance(counted, Note):
        return _refuse(progress, counted)
    if isinstance(counted, Request):
        return Settle(counted, "voted")
    if now < progress.earliest_answer:
        return Wait(progress.earliest_answer - now)
    return Read() if now > progress.read_at + READ_IS_FRESH / 2 else counted


def _refuse(progress: Progress, why: Note) -> Settle:
    request, click = progress.request, progress.click
    # A refused recount loses its vote, or the next review would try the same votes again.
    return Settle(votes.without(request, {click.user}) if click.intent == "recount" else request, "refused", why)


def _after_the_end(progress: Progress) -> Settle:
    request, outcome = progress.request, progress.request.outcome
    assert outcome
    if progress.was_sent and outcome.slack_users:
        return Settle(request, "answered")
    if progress.was_sent and outcome.kind in ("moved_on", "cleared", "deleted"):
        return Settle(request, "unconfirmed", notes.UNKNOWABLE)
    if progress.was_sent and request.question.draft and request.sent and request.sent.reply:
        return Settle(request, "unconfirmed", notes.CROSSED)
    return Settle(request, "late", notes.ENDED)


def withdraw(request: Request, click: Click, earlier: Sequence[Click]) -> Settle:
    """Needs no Airflow. `earlier` are the person's clicks that are still queued: those that would be votes go too."""
    cancelled = [each for each in earlier if not votes.is_rejection(request, each)]
    if not cancelled and all(vote.user != click.user for vote in request.votes):
        return Settle(request, "late", notes.ENDED) if request.outcome else Settle(request, "refused", notes.NO_VOTE)
    sent = request.sent
    if sent and any(each.id == sent.click for each in cancelled):
        request = request.but(sent=sent.but(given_up=True))
    note = notes.MAYBE_TOO_LATE if sent and click.user in sent.users else None
    return Settle(votes.without(request, {click.user}), "withdrew", note, cancelled)
