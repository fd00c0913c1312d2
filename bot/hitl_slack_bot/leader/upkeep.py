"""Slow rounds over what is stored: cards that were deleted or changed behind the bot's back, and pruning."""

from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.leader.review import Review
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.service.work import about
from hitl_slack_bot.slack.history import History
from hitl_slack_bot.store.messages import Owed

_PRUNE_EVERY = 3_600
_SHORTEST_ROUND = 12
"""In turns of the patrol, so that a lone card is not looked up every few seconds."""


class Upkeep:
    def __init__(self, term: Term, history: History, review: Review, tracker: Tracker) -> None:
        self._term = term
        self._bot = term.bot
        self._history = history
        self._review = review
        self._tracker = tracker
        self._last = ""
        self._turns = 0

    def start(self) -> None:
        self._term.workers.every(self._bot.timing.patrol, "patrol", self._patrol)
        self._term.workers.every(_PRUNE_EVERY, "prune", self._prune)

    async def _patrol(self) -> None:
        self._turns += 1
        keys = await self._bot.store.requests.open_after(self._last, 1)
        if not keys:
            if self._turns >= _SHORTEST_ROUND:
                self._last, self._turns = "", 0
            return
        self._last = keys[0]
        self._review.queue(self._last)
        if (request := await self._bot.store.requests.get(self._last)) and not request.outcome:
            about(request.attempt.path)
            if request.group:
                await self._check(
                    request.key, request.group, (await self._bot.store.requests.tally(request.group)).votes_id
                )
            if request.card:
                await self._check(request.key, request.card, request.votes_id)

    async def _check(self, key: str, message_id: str, votes_id: str) -> None:
        messages = self._bot.store.messages
        delivery = await messages.get(message_id)
        if delivery is None or delivery.spot is None or delivery.owed:
            return
        parent = await messages.get(delivery.message.parent) if delivery.message.parent else None
        thread = parent.spot if parent else None
        if thread and thread.ts > delivery.spot.ts:
            # Its parent was deleted and posted anew. Slack keeps the old thread, under a tombstone.
            return
        found = await self._history.at(delivery.spot, thread.ts if thread else None, Urgency.BACKLOG)
        if not (found and found.tag and found.tag.votes == votes_id):
            # It may be right to show an ending that the store has yet to learn of.
            await self._tracker.look(key)
            # The update that follows is what proves it gone: history can hide old messages that are still there.
            await messages.doubt([message_id])
            self._term.on_owed(Owed(message_id, delivery.message.target, Urgency.FRESH))

    async def _prune(self) -> None:
        now, timing = self._bot.now(), self._bot.timing
        await self._bot.store.prune(now - timing.keep_requests, timing.keep_audit and now - timing.keep_audit)
