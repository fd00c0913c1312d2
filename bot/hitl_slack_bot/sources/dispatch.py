"""One source that stands for several."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hitl_slack_bot.core.message import Origin
from hitl_slack_bot.core.request import Links, Request, Sent, Who
from hitl_slack_bot.core.snapshot import Attempt, Response, Snapshot
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.sources.source import Arrival, Source, Unrouted, Watcher


@dataclass
class Dispatcher:
    sources: Sequence[Source]
    source_of: Callable[[Attempt], Source]

    def watch(self, workers: Workers, known: Mapping[str, datetime], watcher: Watcher) -> None:
        """A source reports another's `known` requests as vanished. They are then read, and noted by their own."""
        for source in self.sources:
            source.watch(workers, known, watcher)

    def has_listed_all(self) -> bool:
        return all(source.has_listed_all() for source in self.sources)

    def note(self, request: Request) -> None:
        self.source_of(request.attempt).note(request)

    async def describe(self, snapshot: Snapshot, seen_at: float) -> Arrival | Unrouted | None:
        return await self.source_of(snapshot.attempt).describe(snapshot, seen_at)

    async def rebuild(self, origin: Origin, channel: str) -> Request:
        return await self.source_of(origin.attempt).rebuild(origin, channel)

    async def read(self, request: Request) -> Request:
        return await self.source_of(request.attempt).read(request)

    async def has_asked(self, attempt: Attempt) -> bool:
        return await self.source_of(attempt).has_asked(attempt)

    def earliest_answer(self, request: Request) -> float:
        return self.source_of(request.attempt).earliest_answer(request)

    async def answer(
        self, request: Request, sent: Sent, as_user: tuple[str, str] | None, still_safe: Callable[[], bool]
    ) -> Response:
        return await self.source_of(request.attempt).answer(request, sent, as_user, still_safe)

    async def approvers_of(self, request: Request, task_ids: Sequence[str]) -> tuple[Who, ...] | None:
        return await self.source_of(request.attempt).approvers_of(request, task_ids)

    def links(self, request: Request | Origin) -> Links:
        return self.source_of(request.attempt).links(request)
