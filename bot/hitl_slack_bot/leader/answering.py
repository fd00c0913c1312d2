"""Takes stored clicks to Airflow, one at a time for each request."""

import asyncio
from typing import Any

import structlog

from hitl_slack_bot.airflow import AirflowError, AirflowMisconfigured, AnswerRefused, AnswerUncertain
from hitl_slack_bot.core import policy, votes
from hitl_slack_bot.core.click import Click, Result, audit_record
from hitl_slack_bot.core.message import Note, Urgency
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.request import Request, Sent, Vote
from hitl_slack_bot.leader.term import Change, Term
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.service import inbox, notes
from hitl_slack_bot.service.access import Standing
from hitl_slack_bot.service.bot import Bot
from hitl_slack_bot.service.work import Lanes, about

log = structlog.get_logger()

_BULK_LANES = 4
_AT_ONCE = 12
# An answer goes only on the strength of a read this recent. Before 3.4 Airflow cannot check the attempt itself.
_READ_IS_FRESH = 3
_READ_BACK_EVERY = 2


class Answering:
    def __init__(self, term: Term, tracker: Tracker) -> None:
        self._term = term
        self._bot = term.bot
        self._tracker = tracker
        self._lanes = Lanes(term.workers, "answer", self._work)
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._noticed: dict[int, float] = {}

    def start(self) -> None:
        self._term.workers.every(self._bot.timing.clicks, "clicks", self._collect, self._bot.clicked)

    async def _collect(self) -> None:
        pending, now = await self._bot.store.clicks.pending(), self._bot.now()
        for click in pending:
            if click.key not in self._lanes:
                self._lanes.put(int(click.key[0], 16) % _BULK_LANES if click.batch else click.key, click.key)
        single = [click for click in pending if not click.batch]
        self._noticed = {click.seq: self._noticed.get(click.seq, now) for click in single}
        slow_since = now - self._bot.timing.show_sending
        await self._show_as_sending({c.key: c.user for c in reversed(single) if self._noticed[c.seq] <= slow_since})

    async def _show_as_sending(self, slow: dict[str, str]) -> None:
        shown, self._term.sending = self._term.sending, slow
        for key in sorted({key for key, _ in shown.items() ^ slow.items()}):
            if request := await self._bot.store.requests.get(key):
                async with self._term.change() as change:
                    # Only while it is true, and never ahead of a card that closes.
                    await change.redraw(request, Urgency.FRESH if key in slow else Urgency.CLOSING)

    async def _work(self, key: str, _: object) -> float | None:
        store = self._bot.store
        async with self._slots, self._term.request_lock(key):
            if (click := await store.clicks.first(key)) is None:
                return None
            request = await store.requests.get(key)
            if request is None:
                async with self._term.change() as change:
                    await _settle(self._bot, change, click, None, "refused", notes.UNKNOWN)
                return 0
            about(request.attempt.path)
            return await _Turn(self._term, self._tracker, click, request).take()


class _Turn:
    """One try at one click. Each step gives the seconds until the request's next turn."""

    def __init__(self, term: Term, tracker: Tracker, click: Click, request: Request) -> None:
        self._term = term
        self._bot = term.bot
        self._tracker = tracker
        self._click = click
        self._stored = request
        self._standing: Standing | None = None
        self._answer = click.answer

    async def take(self) -> float:
        request, click = self._stored, self._click
        was_sent = request.sent is not None and request.sent.click == click.id
        if request.outcome:
            return await self._ended(request)
        if self._bot.now() > click.at + self._bot.timing.give_up:
            return await (self._last_look() if was_sent else self._finish(request, "dropped", notes.DROPPED))
        if click.intent == "withdraw":
            return await self._withdraw()
        try:
            return await self._decide()
        except AirflowMisconfigured as error:
            if was_sent:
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
        if sent and self._bot.now() < sent.at + self._bot.timing.read_back:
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
        request = votes.without(request, {each.person.id for each in earlier if each.refusal()})
        vote = Vote(
            user=self._click.user, identity=policy.voter_identity(standing.person, standing.account, self._bot.routing)
        )
        result = votes.cast(request, vote, answer, standing.rules.approvals)
        if isinstance(result, Note):
            return await self._finish(request, "refused", result)
        if isinstance(result, Request):
            return await self._finish(result, "voted")
        hold = 0 if self._bot.airflow.server.renews_requests else self._bot.timing.hold
        if (early := request.seen_at + hold - self._bot.now()) > 0:
            return early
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
        await self._store(request.but(sent=sent))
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
        request, user = self._stored, self._click.user
        if request.sent and self._bot.now() < request.sent.at + self._bot.timing.read_back:
            return _READ_BACK_EVERY
        if all(vote.user != user for vote in request.votes):
            return await self._finish(request, "refused", notes.NO_VOTE)
        return await self._finish(votes.without(request, {user}), "withdrew")

    async def _last_look(self) -> float:
        try:
            now = await self._tracker.read(self._stored)
        except AirflowError:
            return await self._finish(self._stored, "unconfirmed", notes.UNCONFIRMED)
        return await (self._ended(now) if now.outcome else self._finish(now, "unconfirmed", notes.UNCONFIRMED))

    async def _ended(self, request: Request) -> float:
        assert request.outcome
        sent = request.sent
        if not (sent and sent.click == self._click.id and request.outcome.slack_users):
            return await self._finish(request, "late", notes.too_late(self._bot.card(request)))
        self._answer = sent.answer
        return await self._finish(request, "answered")

    async def _finish(self, request: Request, result: Result, note: Note | None = None) -> float:
        click, bot = self._click, self._bot
        urgency = Urgency.CLOSING if click.batch else Urgency.DECISION
        was_shown = self._term.sending.pop(click.key, None)
        if note is None and click.place.surface == "list":
            note = notes.done(result)
        async with self._tracker.recording(self._stored, request, urgency) as change:
            if was_shown:
                await change.redraw(request, urgency)
            await _settle(bot, change, click, request, result, note, self._answer, self._standing)
        log.info("click settled", result=result, slack_user=click.user)
        if click.place.surface == "home":
            self._term.workers.start("home", lambda: inbox.show(bot, click.user, click.place))
        return 0


def _abandon(task: asyncio.Task[Any]) -> None:
    task.cancel()
    task.add_done_callback(lambda done: done.cancelled() or done.exception())


async def _settle(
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
