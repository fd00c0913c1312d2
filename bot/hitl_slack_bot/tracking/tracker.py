"""Brings a stored request into line with its source."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hitl_slack_bot.core.request import Request
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.runtime.queues import Locks
from hitl_slack_bot.runtime.workers import log_context
from hitl_slack_bot.sources.source import Source
from hitl_slack_bot.store.requests import Requests
from hitl_slack_bot.tracking.backup_check import BackupCheck
from hitl_slack_bot.tracking.recorder import Recorder


@dataclass
class Tracker:
    requests: Requests
    source: Source
    recorder: Recorder
    backup_check: BackupCheck
    access: Access

    def __post_init__(self) -> None:
        self._locks = Locks()
        self.on_new_draft: list[Callable[[str], None]] = []

    @asynccontextmanager
    async def locked(self, key: str) -> AsyncIterator[Request | None]:
        """The stored request, which nothing else changes until the block ends."""
        async with self._locks(key):
            if request := await self.requests.get(key):
                log_context(request.attempt)
            yield request

    async def read(self, request: Request) -> Request:
        """The request as its source has it now. Nothing is stored."""
        now = await self.source.read(request)
        if now.draft_number != request.draft_number:
            # A new draft is about to be shown, so it goes by today's route.
            now = await self.access.with_current_tags(now)
        if not (now.outcome and now.outcome.answer) or (request.outcome and request.outcome.answer):
            return now
        if now.outcome.answer.values or now.outcome.feedback:
            # They are about to be shown for the first time, so they go by today's route.
            now = await self.access.with_current_tags(now)
        now = now if now.outcome and now.outcome.slack_users else await self.access.with_earlier_approvers(now)
        return await self.backup_check.with_answerers(now)

    async def refresh(self, request: Request) -> Request:
        """The caller holds the lock."""
        now = await self.read(request)
        # An ended request is saved even when nothing changed, to set the time of the next look.
        if now != request or now.outcome:
            await self.recorder.record(request, now)
        else:
            self.source.note(now)
        if now.draft_number != request.draft_number:
            for subscriber in self.on_new_draft:
                subscriber(now.key)
        return now

    async def look(self, key: str) -> None:
        async with self.locked(key) as request:
            if request:
                await self.refresh(request)
