"""Takes stored clicks to Airflow, one at a time for each request."""

import asyncio

from cachetools import LRUCache

from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.leader.turn import Turn, settle
from hitl_slack_bot.service import notes
from hitl_slack_bot.service.work import Lanes, about

_BULK_LANES = 4
_AT_ONCE = 12


class Answering:
    def __init__(self, term: Term, tracker: Tracker) -> None:
        self._term = term
        self._bot = term.bot
        self._tracker = tracker
        self._lanes = Lanes(term.workers, "answer", self._work)
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._noticed: dict[int, float] = {}
        self._batch_progress: LRUCache[str, float] = LRUCache(256)

    async def start(self) -> None:
        # The last leader may have shown any of these as being sent.
        self._term.sending = {
            click.key: click.user for click in await self._bot.store.clicks.pending() if not click.batch
        }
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
                    await settle(self._bot, change, click, None, "refused", notes.UNKNOWN)
                return 0
            about(request.attempt.path)
            # The tail of a large batch is not late while Airflow keeps taking the rest.
            waits_since = self._batch_progress.get(click.batch or "", click.at)
            turn = Turn(self._term, self._tracker, click, request)
            again = await turn.take(give_up_at=waits_since + self._bot.timing.give_up)
            if click.batch and turn.result == "answered":
                self._batch_progress[click.batch] = self._bot.now()
            return again
