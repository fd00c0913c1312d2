"""Hands stored clicks to the answerer, one at a time for each request."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.core.snapshot import deployment_of
from hitl_slack_bot.features.answering.answerer import Answerer, Tries
from hitl_slack_bot.runtime.queues import Lanes, shard
from hitl_slack_bot.runtime.timing import Timing, monotonic
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.store.store import Store

_BULK_LANES = 4
_AT_ONCE = 12


@dataclass
class AnswerQueue:
    store: Store
    transactions: Transactions
    answerer: Answerer
    workers: Workers
    sending: dict[str, str]
    """Request key -> the person whose answer is taking a while. Cards are drawn from it."""
    timing: Timing

    def __post_init__(self) -> None:
        self._lanes = Lanes(self.workers, "answer", self._work)
        self._slots: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_AT_ONCE))
        self._began = monotonic()
        self._noticed: dict[int, float] = {}
        self._tries: dict[str, Tries] = {}

    async def start(self, clicked: asyncio.Event) -> None:
        # The last leader may have shown any of these as being sent.
        self.sending |= {click.key: click.user for click in await self.store.clicks.pending() if not click.batch}
        self.workers.every(self.timing.clicks, "clicks", self._collect, clicked)

    async def _collect(self) -> None:
        pending, now = await self.store.clicks.pending(), monotonic()
        for click in pending:
            # A new click cuts short its request's wait for a retry: it may be a withdrawal.
            if click.key not in self._lanes or not (click.batch or click.seq in self._noticed):
                self._lanes.put(shard(click.key, _BULK_LANES) if click.batch else click.key, click.key)
        single = [click for click in pending if not click.batch]
        self._noticed = {click.seq: self._noticed.get(click.seq, now) for click in single}
        slow_since = now - self.timing.show_sending
        await self._show_as_sending({c.key: c.user for c in reversed(single) if self._noticed[c.seq] <= slow_since})

    async def _show_as_sending(self, slow: dict[str, str]) -> None:
        changed = sorted({key for key, _ in self.sending.items() ^ slow.items()})
        self.sending.clear()
        self.sending |= slow
        for key in changed:
            if request := await self.store.requests.get(key):
                async with self.transactions.begin() as transaction:
                    # Queue the "sending" update behind updates that close cards.
                    await transaction.redraw(request, Urgency.FRESH if key in slow else Urgency.CLOSING)

    async def _work(self, key: str, _: object) -> float | None:
        async with self._slots[deployment_of(key)]:
            again = await self.answerer.answer(key, self._tries.setdefault(key, Tries(sent_at=self._began)))
        if again is None:
            self._tries.pop(key, None)
        return again
