"""Makes the store agree with a card that a search found: its request is stored, and knows what the card hid."""

from collections.abc import Callable
from dataclasses import dataclass

from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.core.placement import Move
from hitl_slack_bot.core.request import read_card_id
from hitl_slack_bot.lookups.channels import Channels
from hitl_slack_bot.runtime.queues import Lanes, shard
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.sources.source import Source
from hitl_slack_bot.store.messages import Messages, QueuedMessage
from hitl_slack_bot.tracking.recorder import Recorder
from hitl_slack_bot.tracking.tracker import Tracker


@dataclass
class Restore:
    messages: Messages
    transactions: Transactions
    source: Source
    tracker: Tracker
    recorder: Recorder
    channels: Channels
    workers: Workers
    queue_review: Callable[[str], None]

    def __post_init__(self) -> None:
        self._lanes = Lanes(self.workers, "recovery", self._restore)

    def queue(self, card_id: str) -> None:
        self._lanes.put(shard(card_id, 4), card_id)

    async def _restore(self, card_id: str, _: object) -> None:
        key, moves = read_card_id(card_id)
        async with self.tracker.locked(key) as stored:
            card = await self.messages.get(card_id)
            if card is None or (origin := card.message.origin) is None:
                return
            message = card.message
            channel = card.ref.channel_id if card.ref else message.target
            request = stored or await self.source.rebuild(origin, channel)
            if stored is None:
                request = request.but(moves=moves, group=message.parent, extra_card=True)
            if request.card == card_id and origin.hidden:
                request = request.but(terms=request.terms.but(hidden_by=request.terms.hidden_by or "rule"))
            if request.card == card_id and await self.channels.compare(channel, request.target) is not Move.NONE:
                # The request was taken up anew under another route. From here, its review moves it.
                request = request.but(target=channel, group=message.parent)
            await self.recorder.record(stored, await self.tracker.read(request))
            async with self.transactions.connect() as connection:
                await self.messages.change(connection, card_id, data=message.but(origin=None).model_dump_json())
        self.queue_review(key)
        self.transactions.queue(QueuedMessage(card_id, message.target, Urgency.CLOSING))
