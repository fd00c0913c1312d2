"""Carries out the steps that `core.answering.next_step` asks for: check, read, send the PATCH, read back, settle."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from itertools import takewhile

import structlog

from hitl_slack_bot.core import notes, votes
from hitl_slack_bot.core.answering import (
    READ_IS_FRESH,
    Check,
    Checked,
    Progress,
    Read,
    Settle,
    TakeBack,
    Wait,
    next_step,
    withdraw,
)
from hitl_slack_bot.core.click import Click, Place
from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.core.events import ClickSettled, VotesTakenBack
from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.request import Request, Sent
from hitl_slack_bot.core.votes import Decided
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.lookups.visibility import Visibility
from hitl_slack_bot.runtime.leadership import Leadership
from hitl_slack_bot.runtime.timing import Clock, Timing, monotonic
from hitl_slack_bot.sources.airflow import AirflowError, AirflowMisconfigured, AnswerRefused, AnswerUncertain
from hitl_slack_bot.sources.source import Source
from hitl_slack_bot.store.clicks import Clicks
from hitl_slack_bot.tracking.backup_check import BackupCheck
from hitl_slack_bot.tracking.recorder import Recorder
from hitl_slack_bot.tracking.tracker import Tracker

log = structlog.get_logger()

_FEWEST_TRIES = 9


@dataclass
class Tries:
    """How a request's clicks have fared under this leader, by the monotonic clock."""

    sent_at: float
    failures: int = 0
    failing_since: float = 0

    def fail(self, give_up_after: float) -> bool:
        """Counts a failure, and says whether to give up. Time in a queue or with no bot running is no reason to."""
        self.failing_since = self.failing_since if self.failures else monotonic()
        self.failures += 1
        return self.failures >= _FEWEST_TRIES and monotonic() > self.failing_since + give_up_after


@dataclass
class Answerer:
    clicks: Clicks
    source: Source
    tracker: Tracker
    recorder: Recorder
    access: Access
    cards: Cards
    visibility: Visibility
    leadership: Leadership
    backup_check: BackupCheck
    review: Callable[[Request], Awaitable[Request]]
    """Applies any change of route or tag that an answer must not overtake."""
    redraw_list: Callable[[str, Place], None]
    sending: dict[str, str]
    timing: Timing
    now: Clock

    async def answer(self, key: str, tries: Tries) -> float | None:
        """Works on the request's first click. Gives the seconds until the next try, or None if no click is left."""
        async with self.tracker.locked(key) as request:
            if (click := await self.clicks.first(key)) is None:
                return None
            if request is None:
                await self.recorder.record_unknown(ClickSettled(click, "refused", notes.UNKNOWN))
            elif click.intent == "withdraw":
                own = await self.clicks.of_user(click.key, click.user)
                await self._settle(request, click, withdraw(request, click, [*takewhile(click.__ne__, own)]))
            else:
                return await self._follow_steps(request, click, tries)
            return 0

    async def _follow_steps(self, stored: Request, click: Click, tries: Tries) -> float:
        progress = Progress(click, stored, resend_after=tries.sent_at + self.timing.read_back)
        if not progress.was_sent and await self.backup_check.click_may_be_stale(click):
            progress = replace(progress, request=await self.tracker.read(stored), refusal=notes.CLICK_FROM_BACKUP)
        async with AsyncExitStack() as until_settled:
            while True:
                try:
                    match step := next_step(progress, monotonic()):
                        case Check():
                            stored = await self.review(stored)
                            progress = await self._check(replace(progress, request=stored))
                        case Read():
                            progress = await self._read(progress)
                        case Wait(seconds):
                            return seconds
                        case TakeBack(users):
                            taken_back = VotesTakenBack(users, notes.VOTER_LAPSED)
                            await self.recorder.record(stored, votes.without(stored, users), taken_back)
                            return 0
                        case Decided():
                            await until_settled.enter_async_context(self.leadership.effect())
                            if (sent := await self._send(progress, step, tries)) is None:
                                return 0
                            progress = sent
                        case Settle():
                            await self._settle(stored, click, step, progress.checked)
                            tries.failures = 0
                            return 0
                except Outage as error:
                    if progress.request.sent != stored.sent and isinstance(error, AirflowError):
                        # Airflow's reply proves whose answer it holds, even if the task has moved on by the next read.
                        await self.recorder.save(progress.request)
                    stored = await self.tracker.requests.get(click.key) or stored
                    progress = replace(progress, request=stored)
                    if isinstance(error, AirflowMisconfigured) and not progress.was_sent and not progress.refusal:
                        log.error("the answer cannot be sent", error=str(error))
                        progress = replace(progress, refusal=notes.MISCONFIGURED)
                    elif isinstance(step, Settle) or not tries.fail(self.timing.give_up) or click.intent == "recount":
                        raise
                    else:
                        progress = replace(progress, gave_up=True)

    async def _check(self, progress: Progress) -> Progress:
        """Reads the request at the same time, unless the click is refused first."""
        request, click = progress.request, progress.click
        reading = asyncio.create_task(self._read(progress))
        try:
            answer = await asyncio.to_thread(votes.meant_answer, request, click, self.cards.of(request).rules)
            clicker, can_see = await asyncio.gather(
                self.access.eligibility(request.terms, click.user, fresh=True),
                self.visibility.shows(request, click.user, click.place),
            )
            progress = replace(progress, checked=Checked(answer, clicker, can_see))
            if progress.objection and not progress.was_sent:
                return progress
            voters = await asyncio.gather(*(self.access.eligibility(request.terms, v.user) for v in request.votes))
            return replace(await reading, checked=Checked(answer, clicker, can_see, voters))
        finally:
            reading.cancel()
            reading.add_done_callback(lambda done: done.cancelled() or done.exception())

    async def _read(self, progress: Progress) -> Progress:
        request = await self.tracker.read(progress.request)
        return replace(
            progress, request=request, read_at=monotonic(), earliest_answer=self.source.earliest_answer(request)
        )

    async def _send(self, progress: Progress, decided: Decided, tries: Tries) -> Progress | None:
        """None when the click has to start again from the store."""
        assert progress.checked and progress.read_at is not None
        request, click, clicker = progress.request, progress.click, progress.checked.clicker
        assert clicker.identity or not clicker.rules.as_person
        as_user, fresh_until = clicker.identity if clicker.rules.as_person else None, progress.read_at + READ_IS_FRESH
        account = await self.access.answering_account(clicker)
        sent = Sent(
            click=click.id,
            answer=decided.answer,
            users=tuple(vote.user for vote in decided.votes),
            votes=decided.votes,
            account=account,
            at=self.now(),
            who=clicker.who,
            batch=click.batch,
        )
        await self.recorder.save(request.but(sent=sent))
        if request.votes and await self.clicks.has_withdrawal(request.key):
            await self.recorder.save(request)
            return None
        tries.sent_at = monotonic()
        try:
            reply = await self.source.answer(
                request, sent, as_user, lambda: self.leadership.is_valid() and monotonic() < fresh_until
            )
        except AnswerUncertain:
            # The store goes on saying that it was sent, so the next try reads back.
            raise
        except AirflowError as error:
            await self.recorder.save(request)
            if not isinstance(error, AnswerRefused):
                raise
            return replace(await self._read(progress), refusal=notes.airflow_refused(error.reason))
        confirmed = request.but(sent=sent.but(reply=reply))
        return replace(progress, request=confirmed, read_at=None, resend_after=monotonic() + self.timing.read_back)

    async def _settle(self, stored: Request, click: Click, step: Settle, checked: Checked | None = None) -> None:
        request, note = step.request, step.note
        if step.result == "late" and await self.visibility.shows(request, click.user, click.place):
            note = notes.too_late(request, click.user, hidden=self.cards.of(request).rules.link_only)
        if note is None and click.place.surface == "list":
            note = notes.done(step.result)
        answer = checked.answer if checked and isinstance(checked.answer, Answer) else click.answer
        if request.sent and request.sent.click == click.id:
            answer = request.sent.answer
        await self.recorder.record(
            stored,
            request,
            *(ClickSettled(each, "withdrew") for each in step.cancels),
            ClickSettled(click, step.result, note, answer, checked.clicker.who if checked else None),
            urgency=Urgency.CLOSING if click.batch else Urgency.DECISION,
            redraw=self.sending.pop(click.key, None) is not None,
        )
        log.info("click settled", result=step.result, slack_user=click.user)
        if click.place.surface == "home":
            self.redraw_list(click.user, click.place)
