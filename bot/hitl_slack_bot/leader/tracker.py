"""Brings a stored request into line with what Airflow holds, with all that follows from its end."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog

from hitl_slack_bot.core import wording
from hitl_slack_bot.core.click import audit_record
from hitl_slack_bot.core.message import Note, Urgency
from hitl_slack_bot.core.outcome import observe
from hitl_slack_bot.core.request import Outcome, Request
from hitl_slack_bot.core.snapshot import Snapshot
from hitl_slack_bot.leader.inherited import Inherited
from hitl_slack_bot.leader.term import Change, Term
from hitl_slack_bot.service import notes
from hitl_slack_bot.service.work import OUTAGES, about

log = structlog.get_logger()


class Tracker:
    """Callers hold the request's lock."""

    def __init__(self, term: Term, inherited: Inherited, on_change: Callable[[Request], None]) -> None:
        self._term = term
        self._bot = term.bot
        self._inherited = inherited
        self._on_change = on_change

    async def read(self, request: Request) -> Request:
        """The request as Airflow has it now. Nothing is stored."""
        airflow = self._bot.airflow
        seen = await airflow.read(request.attempt.path)
        earlier = None
        if not request.outcome and not (isinstance(seen, Snapshot) and seen.attempt.id == request.attempt.id):
            earlier = await airflow.earlier_response(request.attempt)
        now = observe(request, seen, self._bot.now(), earlier)
        return now if request.outcome and request.outcome.answer else await self._inherited.with_answerers(now)

    async def look(self, key: str) -> None:
        """As `refresh`, for a caller that does not hold the lock."""
        async with self._term.request_lock(key):
            if request := await self._bot.store.requests.get(key):
                about(request.attempt.path)
                await self.refresh(request)

    async def refresh(self, request: Request) -> Request:
        now = await self.read(request)
        # An ended request is saved even when nothing changed, to set the time of the next look.
        if now != request or now.outcome:
            async with self.recording(request, now, Urgency.CLOSING):
                pass
        else:
            self._on_change(now)
        return now

    @asynccontextmanager
    async def recording(self, old: Request, new: Request, urgency: Urgency) -> AsyncIterator[Change]:
        """Stores `new`, in a transaction to which the caller may add."""
        was, ended = old.outcome, new.outcome
        changed = ended is not None and ended != was
        starters = await self._starters_to_tell(new) if changed else frozenset()
        async with self._term.change() as change:
            await change.save(new)
            if new != old:
                await change.redraw(new, urgency)
            if ended and changed:
                await self._consequences(change, new, was, ended)
                if starters and (note := await self._for_starter(change, new, was)):
                    for user in starters:
                        await change.message(user, f"{new.thread}:{note.text}", note)
            yield change
        self._on_change(new)
        if ended and not was:
            log.info("request ended", outcome=new.status)
            if ended.kind == "answered":
                self._bot.vitals.decision.observe(max(ended.at - new.seen_at, 0))

    async def _consequences(self, change: Change, request: Request, was: Outcome | None, ended: Outcome) -> None:
        is_new_answer = ended.answer and (was is None or (was.answer, was.by) != (ended.answer, ended.by))
        if is_new_answer and not ended.slack_users:
            who = {"via": "airflow", "airflow_user": ended.by.name} if ended.by else {"via": "timeout"}
            await change.audit(audit_record(request, "answered", ended.at, ended.answer, **who))
        if is_new_answer and ended.slack_users and request.sent and request.sent.given_up:
            user = ended.slack_users[-1]
            await change.audit(audit_record(request, "answered", ended.at, ended.answer, slack_user=user))
            await change.message(user, f"{request.key}:confirmed", notes.confirmed_late(self._bot.card(request)))
        if is_new_answer and ended.slack_users and not request.sent:
            # Known only from the closed card, since a restored backup had lost it.
            await change.audit(
                audit_record(request, "answered", ended.at, ended.answer, slack_user=ended.slack_users[-1])
            )
        if was and was.slack_users and is_new_answer:
            await change.reply(request, f"{request.key}:replaced", notes.replaced(was.slack_users))
        correction = wording.afterwards(request.question, ended)
        if correction and ended.slack_users and (was is None or was.task != ended.task):
            record = {"slack_user": ended.slack_users[-1], "reason": correction}
            await change.audit(audit_record(request, "task_failed", self._bot.now(), ended.answer, **record))
            # Editing the card notifies nobody.
            note = notes.concerning(Note(text=correction, people=ended.slack_users), self._bot.card(request))
            await change.reply(request, f"corrected:{ended.slack_users}", note, Urgency.CLOSING)

    async def _for_starter(self, change: Change, request: Request, was: Outcome | None) -> Note | None:
        requests, card = self._bot.store.requests, self._bot.card(request)
        if not request.group:
            return notes.for_starter(card)
        # The leader's transactions run one at a time, so exactly one index finds that it was the last.
        if _is_definite(was) or await requests.any_open(request.group, change.connection):
            return None
        return notes.for_starter_of_many(card, await requests.tally(request.group, change.connection))

    async def _starters_to_tell(self, request: Request) -> frozenset[str]:
        route = self._bot.card(request).rules.route
        if not (route and route.notify_starter and _is_definite(request.outcome)):
            return frozenset()
        try:
            return await self._bot.access.starter(request.terms)
        except OUTAGES as error:
            # Closing the card matters more than the courtesy.
            log.warning("whoever started the run cannot be told", error=str(error))
            return frozenset()


def _is_definite(outcome: Outcome | None) -> bool:
    return outcome is not None and (outcome.kind, outcome.task) != ("unanswered", "running")
