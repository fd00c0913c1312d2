"""Notices which requests begin and cease to wait, at a cost to Airflow that does not grow with their number.

Each poll asks for the newest few and the total. Only when the total differs from what is known does it binary-search
by creation time for the page that changed. A slow sweep catches changes that cancel out.
"""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter

from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.snapshot import Snapshot
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.runtime.timing import Timing, monotonic
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.sources.hitl.client import HitlClient

_NEWEST = 10
_PAGE = 100

_Known = list[tuple[datetime, str]]
_created = itemgetter(0)


@dataclass
class Watch:
    client: HitlClient
    timing: Timing
    metrics: Metrics
    waiting: dict[str, datetime]
    """What Airflow is believed to list, with or without a card: key -> when it was created."""
    appeared: Callable[[Snapshot, bool], None]
    vanished: Callable[[str], None]

    def __post_init__(self) -> None:
        self.has_listed_all = False
        self._total: int | None = None
        self._must_list_all = True
        self._differs = asyncio.Event()
        self._sweep_from: datetime | None = None
        self._next_sweep = 0.0

    def start(self, workers: Workers) -> None:
        self._workers, self._last_poll = workers, self.metrics.last_poll.labels(workers.airflow)
        workers.every(self.timing.watch, "watch", self._poll)
        workers.every(self.timing.sweep, "sweep", self._reconcile, self._differs)
        workers.every(self.timing.sweep * 6, "version check", self.client.airflow.check_upgrade)

    def note(self, request: Request) -> None:
        """Updates `waiting` from a direct read of the request, which is more reliable than a listing."""
        if request.outcome:
            self.waiting.pop(request.key, None)
        else:
            self.waiting[request.key] = request.attempt.created

    async def _poll(self) -> None:
        before = set(self.waiting) if len(self.waiting) <= _PAGE else set()
        try:
            page = await self.client.waiting(limit=_NEWEST, newest_first=True)
        except Exception:
            # Anything can have happened unseen by the time that Airflow is back.
            self._must_list_all, self._total = True, None
            raise
        self._last_poll.set_to_current_time()
        self._total = page.total
        self._report_new(page.snapshots, newest=True)
        if len(page.snapshots) == page.total:
            self._report_gone(before - {each.attempt.key for each in page.snapshots})
        if self._must_list_all or page.total != len(self.waiting):
            self._differs.set()

    async def _reconcile(self) -> None:
        if (total := self._total) is None:
            return
        known = sorted((created, key) for key, created in self.waiting.items())
        if self._must_list_all:
            self._must_list_all = False
            try:
                await self._list(known, None, None)
            except Exception:
                self._must_list_all = True
                raise
            self.has_listed_all = True
        elif total != len(known):
            await self._binary_search(known, total, None, None)
        if total > _NEWEST and monotonic() >= self._next_sweep:
            self._next_sweep = monotonic() + self.timing.sweep * 0.9
            await self._sweep([each for each in known if each[1] in self.waiting])

    async def _binary_search(self, known: _Known, total: int, since: datetime | None, before: datetime | None) -> None:
        if total == len(known):
            return
        half = bisect_left(known, known[len(known) // 2][0], key=_created) if known else 0
        if half == 0 or min(total, len(known)) <= _PAGE:
            await self._list(known, since, before)
            return
        middle = known[half][0]
        older = (await self.client.waiting(limit=1, since=since, before=middle)).total
        await self._binary_search(known[half:], max(total - older, 0), middle, before)
        await self._binary_search(known[:half], older, since, middle)

    async def _sweep(self, known: _Known) -> None:
        since = self._sweep_from
        start = bisect_left(known, since, key=_created) if since else 0
        last = known[start : start + _PAGE - _NEWEST][-1:]
        end = bisect_right(known, last[0][0], key=_created) if last else start
        self._sweep_from = known[end][0] if end < len(known) else None
        await self._list(known[start:end], since, self._sweep_from)

    async def _list(self, known: _Known, since: datetime | None, before: datetime | None) -> None:
        unseen = {key for _, key in known}
        offset, total = 0, 1
        while offset < total:
            page = await self.client.waiting(limit=_PAGE, offset=offset, since=since, before=before)
            self._workers.expect_iteration("sweep", 600)
            self._report_new(page.snapshots, newest=False)
            unseen -= {each.attempt.key for each in page.snapshots}
            # A server may be set to give smaller pages than were asked for.
            offset, total = offset + (len(page.snapshots) or _PAGE), page.total
        self._report_gone(unseen)

    def _report_new(self, snapshots: Iterable[Snapshot], *, newest: bool) -> None:
        for snapshot in snapshots:
            if (key := snapshot.attempt.key) not in self.waiting:
                self.waiting[key] = snapshot.attempt.created
                self.appeared(snapshot, newest)

    def _report_gone(self, keys: Iterable[str]) -> None:
        for key in sorted(keys):
            if self.waiting.pop(key, None):
                self.vanished(key)
