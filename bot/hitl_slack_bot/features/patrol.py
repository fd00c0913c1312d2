"""A slow round of the open cards, for those that were deleted or changed behind the bot's back."""

from collections.abc import Callable
from dataclasses import dataclass

from hitl_slack_bot.core import notes
from hitl_slack_bot.core.events import VotesTakenBack
from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.runtime.workers import log_context
from hitl_slack_bot.slack.history import History
from hitl_slack_bot.store.messages import QueuedMessage
from hitl_slack_bot.store.store import Store
from hitl_slack_bot.tracking.recorder import Recorder
from hitl_slack_bot.tracking.tracker import Tracker

_SHORTEST_ROUND = 12
"""In steps, so that a lone card is not looked up every few seconds."""


@dataclass
class Patrol:
    store: Store
    transactions: Transactions
    history: History
    tracker: Tracker
    recorder: Recorder
    queue_review: Callable[[str], None]

    def __post_init__(self) -> None:
        self._last = ""
        self._steps = 0

    async def step(self) -> None:
        """Checks the next request."""
        self._steps += 1
        keys = await self.store.requests.open_after(self._last, 1)
        if not keys:
            if self._steps >= _SHORTEST_ROUND:
                self._last, self._steps = "", 0
            return
        self._last = keys[0]
        self.queue_review(self._last)
        if (request := await self.store.requests.get(self._last)) and not request.outcome:
            log_context(request.attempt)
            if request.group:
                await self._check(request.key, request.group, (await self.store.requests.tally(request.group)).votes_id)
            if request.card:
                await self._check(request.key, request.card, request.votes_id)

    async def _check(self, key: str, message_id: str, votes_id: str) -> None:
        delivery = await self.store.messages.get(message_id)
        if delivery is None or delivery.ref is None or delivery.stale:
            return
        thread = await self.store.messages.thread_of(delivery.message)
        if thread and thread.ts > delivery.ref.ts:
            # Its parent was deleted and posted anew. Slack keeps the old thread, under a tombstone.
            return
        found = await self.history.at(delivery.ref, thread.ts if thread else None, Urgency.BACKLOG)
        if not (found and found.tag and found.tag.votes == votes_id and found.revision <= delivery.revision):
            # The card may be right to show an ending that the store has yet to learn of.
            await self.tracker.look(key)
            if found and found.tag and found.revision > delivery.revision:
                await self._report_lost_votes(key, found.tag.voters)
            # Only a failed update proves a message gone: history can hide old messages that are still there.
            await self.store.messages.invalidate([message_id])
            self.transactions.queue(QueuedMessage(message_id, delivery.message.target, Urgency.FRESH))

    async def _report_lost_votes(self, key: str, shown: tuple[str, ...]) -> None:
        """The card shows votes, or an answer being sent, from after the backup that the store was restored from."""
        async with self.tracker.locked(key) as request:
            if request and not request.outcome and (lost := frozenset(shown) - {vote.user for vote in request.votes}):
                await self.recorder.record(request, request, VotesTakenBack(lost, notes.VOTE_NOT_SHOWN))
