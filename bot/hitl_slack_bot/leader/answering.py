"""Takes stored clicks to Airflow, one at a time for each request."""

import asyncio

from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.leader.review import Review
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.leader.turn import Tries, Turn, settle
from hitl_slack_bot.service import notes
from hitl_slack_bot.service.work import Lanes, about, monotonic

_BULK_LANES = 4
_AT_ONCE = 12


class Answering:
    def __init__(self, term: Term, tracker: Tracker, review: Review) -> None:
        self._term = term
        self._bot = term.bot
        self._tracker = tracker
        self._lanes = Lanes(term.workers, "answer", self._work)
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._noticed: dict[int, float] = {}
        self._review = review
        self._tries: dict[str, Tries] = {}

    async def start(self) -> None:
        # The last leader may have shown any of these as being sent.
        self._term.sending = {
            click.key: click.user for click in await self._bot.store.clicks.pending() if not click.batch
        }
        self._term.workers.every(self._bot.timing.clicks, "clicks", self._collect, self._bot.clicked)

    async def _collect(self) -> None:
        pending, now = await self._bot.store.clicks.pending(), monotonic()
        for click in pending:
            # A new click ends its request's rest: it may be a withdrawal.
            if click.key not in self._lanes or not (click.batch or click.seq in self._noticed):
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
                    # Queue the "sending" update behind updates that close cards.
                    await change.redraw(request, Urgency.FRESH if key in slow else Urgency.CLOSING)

    async def _work(self, key: str, _: object) -> float | None:
        store = self._bot.store
        async with self._slots, self._term.request_lock(key):
            if (click := await store.clicks.first(key)) is None:
                self._tries.pop(key, None)
                return None
            request = await store.requests.get(key)
            if request is None:
                async with self._term.change() as change:
                    await settle(self._bot, change, click, None, "refused", notes.UNKNOWN)
                return 0
            about(request.attempt.path)
            tries = self._tries.setdefault(key, Tries(sent_at=self._term.began))
            try:
                return await Turn(self._term, self._tracker, self._review, click, request, tries).take()
            except Exception:
                tries.failed()
                raise
