"""One click's way to Airflow: check, count, hold, send, read back, tell."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import structlog

from hitl_slack_bot.airflow import AirflowError, AirflowMisconfigured, AnswerRefused, AnswerUncertain
from hitl_slack_bot.core import policy, votes
from hitl_slack_bot.core.click import Click, Result, audit_record
from hitl_slack_bot.core.message import Note, Urgency
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.request import Request, Sent, Vote
from hitl_slack_bot.leader.review import Review
from hitl_slack_bot.leader.term import Change, Term
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.service import inbox, notes
from hitl_slack_bot.service.access import Standing
from hitl_slack_bot.service.bot import Bot
from hitl_slack_bot.service.work import monotonic

log = structlog.get_logger()

# An answer goes only on the strength of a read this recent. Before 3.4 Airflow cannot check the attempt itself.
_READ_IS_FRESH = 3
_READ_BACK_EVERY = 2
_FEWEST_TRIES = 9


@dataclass
class Tries:
    """How a request's clicks have fared under this leader, by the monotonic clock."""

    sent_at: float
    failures: int = 0
    failing_since: float = 0

    def failed(self) -> None:
        self.failing_since = self.failing_since if self.failures else monotonic()
        self.failures += 1

    def are_exhausted(self, after: float) -> bool:
        """Time in a queue, or with no bot running, is no reason to drop a click: only failing again and again is."""
        return self.failures >= _FEWEST_TRIES and monotonic() > self.failing_since + after


class Turn:
    """One try at one click. Each step gives the seconds until the request's next turn."""

    def __init__(
        self, term: Term, tracker: Tracker, review: Review, click: Click, request: Request, tries: Tries
    ) -> None:
        self._term = term
        self._bot = term.bot
        self._tracker = tracker
        self._review = review
        self._click = click
        self._stored = request
        self._tries = tries
        self._standing: Standing | None = None
        self._answer = click.answer

    async def take(self) -> float:
        request, click = self._stored, self._click
        sent = request.sent if request.sent and request.sent.click == click.id else None
        if click.intent == "withdraw" and (request.votes or not request.outcome):
            return await self._withdraw()
        if request.outcome:
            return await self._ended(request)
        if click.intent != "recount" and self._tries.are_exhausted(self._bot.timing.give_up):
            return await (self._last_look(sent) if sent else self._finish(request, "dropped", notes.DROPPED))
        try:
            self._stored = await self._review.before_answer(request)
            return await self._decide()
        except AirflowMisconfigured as error:
            if sent:
                raise
            log.error("the answer cannot be sent", error=str(error))
            return await self._finish(self._stored, "refused", notes.MISCONFIGURED)

    async def _read(self) -> tuple[Request, float]:
        return await self._tracker.read(self._stored), asyncio.get_running_loop().time()

    async def _decide(self) -> float:
        reading = asyncio.create_task(self._read())
        try:
            refusal = await self._judge()
            sent = self._stored.sent
            if refusal and not (sent and sent.click == self._click.id):
                return await self._finish(self._stored, "refused", refusal)
            request, read_at = await reading
        finally:
            _abandon(reading)
        if request.outcome:
            return await self._ended(request)
        if sent and monotonic() < self._tries.sent_at + self._bot.timing.read_back:
            return _READ_BACK_EVERY
        if refusal:
            return await self._finish(request, "refused", refusal)
        return await self._count(request, read_at)

    async def _judge(self) -> Note | None:
        request = self._stored
        meant = await asyncio.to_thread(votes.meant_answer, request, self._click)
        self._standing = await self._bot.access.standing(request.terms, self._click.user, fresh=True)
        if isinstance(meant, Note):
            return self._standing.refusal(rejecting=True) or meant
        self._answer = meant
        return self._standing.refusal(rejecting=request.question.is_rejected_by(meant.options))

    async def _count(self, request: Request, read_at: float) -> float:
        standing, answer = self._standing, self._answer
        assert standing and answer
        # An earlier vote counts only while its voter still may answer.
        earlier = await asyncio.gather(*(self._bot.access.standing(request.terms, v.user) for v in request.votes))
        if lapsed := [each for each in earlier if each.refusal()]:
            await self._review.take_back(request, {each.person.id for each in lapsed}, notes.VOTER_LAPSED)
            return 0
        vote = Vote(
            user=self._click.user, identity=policy.voter_identity(standing.person, standing.account, self._bot.routing)
        )
        result = votes.cast(request, vote, answer, standing.rules.approvals)
        if isinstance(result, Note):
            return await self._finish(request, "refused", result)
        if isinstance(result, Request):
            return await self._finish(result, "voted")
        hold = 0 if self._bot.airflow.server.renews_requests else self._bot.timing.hold
        if (early := self._term.first_seen.get(request.key, self._term.began) + hold - monotonic()) > 0:
            return early
        if asyncio.get_running_loop().time() > read_at + _READ_IS_FRESH / 2:
            now, read_at = await self._read()
            if now.outcome:
                return await self._ended(now)
        async with self._term.effect():
            return await self._send(request, result, standing, read_at)

    async def _send(self, request: Request, decided: votes.Decided, standing: Standing, read_at: float) -> float:
        person, account, loop = standing.person, standing.account, asyncio.get_running_loop()
        as_person = policy.airflow_identity(person, self._bot.routing) if standing.rules.as_person else None
        assert as_person or not standing.rules.as_person
        expected = account.id if account else standing.roster.bot_account
        sent = Sent(
            click=self._click.id, answer=decided.answer, users=decided.users, account=expected, at=self._bot.now()
        )
        async with self._term.change() as change:
            if await self._bot.store.clicks.has_withdrawal(change.connection, request.key):
                return 0
            await change.save(sending := request.but(sent=sent))
        self._stored, self._tries.sent_at = sending, monotonic()
        try:
            reply = await self._bot.airflow.answer(
                request.attempt,
                decided.answer,
                person=as_person,
                audit={"slack_user": ",".join(decided.users)} | ({"slack_email": person.email} if person.email else {}),
                still_safe=lambda: self._term.is_valid() and loop.time() < read_at + _READ_IS_FRESH,
            )
        except AnswerUncertain as error:
            log.warning("no reply to the answer, so reading back", error=str(error))
            self._tries.failed()
            return 0
        except AirflowError as error:
            await self._store(request)
            if not isinstance(error, AnswerRefused):
                raise
            now = await self._tracker.read(request)
            return await (
                self._ended(now) if now.outcome else self._finish(now, "refused", notes.airflow_refused(error.reason))
            )
        confirmed = request.but(sent=sent.model_copy(update={"reply": reply}))
        try:
            now = await self._tracker.read(confirmed)
        except AirflowError:
            await self._store(confirmed)
            raise
        return await self._ended(now) if now.outcome else _READ_BACK_EVERY

    async def _store(self, request: Request) -> None:
        async with self._term.change() as change:
            await change.save(request)
        self._stored = request

    async def _withdraw(self) -> float:
        """Needs no Airflow. It also cancels the person's earlier clicks that would have become votes."""
        request, click, bot = self._stored, self._click, self._bot
        earlier = takewhile(lambda each: each.id != click.id, await bot.store.clicks.of_user(click.key, click.user))
        cancelled = [each for each in earlier if not votes.is_rejection(request, each)]
        if not cancelled and all(vote.user != click.user for vote in request.votes):
            return await self._finish(request, "refused", notes.NO_VOTE)
        sent = request.sent
        if sent and any(each.id == sent.click for each in cancelled):
            request = request.but(sent=sent.but(given_up=True))
        note = notes.MAYBE_TOO_LATE if sent and click.user in sent.users else None
        return await self._finish(votes.without(request, {click.user}), "withdrew", note, cancelled)

    async def _last_look(self, sent: Sent) -> float:
        with suppress(AirflowError):
            if (now := await self._tracker.read(self._stored)).outcome:
                return await self._ended(now)
        given_up = self._stored.but(sent=sent.model_copy(update={"given_up": True}))
        return await self._finish(given_up, "unconfirmed", notes.UNCONFIRMED)

    async def _ended(self, request: Request) -> float:
        outcome, sent = request.outcome, request.sent
        assert outcome
        if sent and sent.click == self._click.id:
            self._answer = sent.answer
            if outcome.slack_users:
                return await self._finish(request, "answered")
            if outcome.kind in ("moved_on", "cleared", "deleted"):
                return await self._finish(request, "unconfirmed", notes.UNKNOWABLE)
        if not await self._bot.channels.shows(request, self._click.user, self._click.place):
            return await self._finish(request, "late", notes.ENDED)
        return await self._finish(request, "late", notes.too_late(self._bot.card(request), self._click.user))

    async def _finish(
        self, request: Request, result: Result, note: Note | None = None, cancelled: Sequence[Click] = ()
    ) -> float:
        click, bot = self._click, self._bot
        if click.intent == "recount" and result == "refused":
            # Or the next review would try the same votes again.
            request = votes.without(request, {click.user})
        urgency = Urgency.CLOSING if click.batch else Urgency.DECISION
        was_shown = self._term.sending.pop(click.key, None)
        if note is None and click.place.surface == "list":
            note = notes.done(result)
        async with self._tracker.recording(self._stored, request, urgency) as change:
            if was_shown:
                await change.redraw(request, urgency)
            for each in cancelled:
                await settle(bot, change, each, request, "withdrew", None)
            await settle(bot, change, click, request, result, note, self._answer, self._standing)
        if click.intent != "withdraw":
            self._tries.failures = 0
        log.info("click settled", result=result, slack_user=click.user)
        if click.place.surface == "home":
            self._term.workers.start("home", lambda: inbox.show(bot, click.user, click.place))
        return 0


def _abandon(task: asyncio.Task[Any]) -> None:
    task.cancel()
    task.add_done_callback(lambda done: done.cancelled() or done.exception())


async def settle(
    bot: Bot,
    change: Change,
    click: Click,
    request: Request | None,
    result: Result,
    note: Note | None,
    answer: Answer | None = None,
    standing: Standing | None = None,
) -> None:
    """Removes the click, audits it and tells the person, all or nothing."""
    await bot.store.clicks.remove(change.connection, click)
    who = standing.audited() if standing else {"slack_user": click.user}
    reason = note.text if note and result not in ("answered", "voted", "withdrew") else None
    await change.audit(audit_record(request, result, bot.now(), answer, reason=reason, batch=click.batch, **who))
    if note and not click.batch:
        await change.tell(click, notes.concerning(note, bot.card(request)) if request else note)
