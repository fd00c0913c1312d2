"""Works out which write, if any, would bring one message up to date."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hitl_slack_bot.core.message import Delivery, Message, MessageRef
from hitl_slack_bot.core.snapshot import deployment_of
from hitl_slack_bot.delivery.drawing import AwaitsReview, Drawing, Painter
from hitl_slack_bot.delivery.recovery import Recovery
from hitl_slack_bot.lookups.channels import Channels
from hitl_slack_bot.runtime.timing import monotonic
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.slack.blocks import NO_UNFURL
from hitl_slack_bot.store.messages import Messages
from hitl_slack_bot.tracking.backup_check import BackupCheck

_POST_SHOWS_WITHIN = 5
_CLOCK_SKEW = 120
_RETRY_SOON = 1


@dataclass(frozen=True)
class Write:
    method: str
    delivery: Delivery
    drawing: Drawing
    params: dict[str, Any]


Plan = Write | float | None
"""A number is the seconds after which to plan again. None leaves the message until something queues it again."""


@dataclass
class Planner:
    messages: Messages
    transactions: Transactions
    painter: Painter
    channels: Channels
    recovery: Recovery
    backup_check: BackupCheck
    queue_restore: Callable[[str], None]
    """Asks for a recovered card's request to be rebuilt and stored. The card is then queued again."""
    has_seen_all: Callable[[str], bool]
    """Whether all that waits in a deployment has been taken up."""

    def __post_init__(self) -> None:
        self._unanswered_since: dict[str, float] = {}

    async def plan(self, delivery: Delivery, *, force: bool) -> Plan:
        """`force` asks for an update even if the last one that was recorded looks the same."""
        message = delivery.message
        if message.kind == "card" and message.origin:
            self.queue_restore(message.id)
            return None
        if await self.backup_check.blocks_edit(message.id):
            return _RETRY_SOON
        try:
            drawing = await self.painter.draw(message)
        except AwaitsReview:
            return None
        may_post = (drawing and drawing.is_open) or delivery.posting_since is not None
        needs_search = delivery.offer or (delivery.ref is None and may_post)
        if needs_search and message.note is None and not await self._is_searched(delivery):
            return _RETRY_SOON
        if needs_search and (located := await self._find_existing(delivery)) != delivery:
            return await self.plan(located, force=force)
        if drawing is None and message.origin:
            if not self.has_seen_all(message.origin.attempt.deployment):
                return _RETRY_SOON
            drawing = self.painter.draw_forgotten(message)
        ref = delivery.ref
        if drawing and not ref and may_post:
            return await self._plan_post(delivery, drawing)
        can_change = not message.note or message.note.quote
        if drawing and ref and can_change and (force or delivery.digest != drawing.digest):
            return Write("chat.update", delivery, drawing, {"channel": ref.channel_id, "ts": ref.ts})
        await self.transactions.mark_shown(delivery, delivery.digest)
        return None

    async def _is_searched(self, delivery: Delivery) -> bool:
        message, offer = delivery.message, delivery.offer
        channel = offer.channel_id if offer else await self.channels.resolve(message.target)
        await self.recovery.search(channel)
        return deployment_of(message.id) not in self.recovery.deferred.get(channel, ())

    async def _find_existing(self, delivery: Delivery) -> Delivery:
        """A message to reuse in place of a post: one that the search found, or the notifier's."""
        message, offer = delivery.message, delivery.offer
        if offer:
            await self._adopt(message, offer)
        return await self.messages.get(message.id) or delivery

    async def _adopt(self, message: Message, offer: MessageRef) -> None:
        # An Airflow that was cloned from another has its hand-offs, and so points at its cards.
        is_taken = offer in self.recovery.foreign or await self.messages.bind(message.id, offer)
        if not is_taken and message.kind == "group" and not await self.messages.owner_of(offer):
            # Index 0's notifier posted after another index had got the parent, so its message is spare.
            await self.recovery.history.remove(offer)
        await self.transactions.change_message(message.id, offer=None)

    async def _plan_post(self, delivery: Delivery, drawing: Drawing) -> Plan:
        message = delivery.message
        parent = await self.messages.get(message.parent) if message.parent else None
        if parent and parent.ref is None and parent.stale:
            return _RETRY_SOON
        if parent and await self.messages.get(message.id) != delivery:
            # The search that found the parent may have found this one too.
            return 0
        thread = parent.ref if parent else None
        channel = thread.channel_id if thread else await self.channels.resolve(message.target)
        thread_ts = thread.ts if thread else None
        if delivery.posting_since is not None:
            return await self._find_post(message, delivery.posting_since, channel, thread_ts)
        return Write("chat.postMessage", delivery, drawing, {"channel": channel, "thread_ts": thread_ts, **NO_UNFURL})

    async def _find_post(self, message: Message, since: float, channel: str, thread_ts: str | None) -> float:
        """Slack takes no idempotency key, so a post that got no reply is looked for before it is made again."""
        if (wait := self._unanswered_since.setdefault(message.id, monotonic()) + _POST_SHOWS_WITHIN - monotonic()) > 0:
            return wait
        # Search back to the newest card's time in Slack too, since the bot's clock may be ahead of Slack's.
        oldest = min(since, (await self.messages.newest_cards()).get(channel, 0)) - _CLOCK_SKEW
        async for found in self.recovery.history.since(channel, max(oldest, since - 86_400), thread_ts):
            is_own = message.note or (found.tag and found.tag.owner in (None, *self.recovery.ownership.names))
            if found.id == message.id and is_own and await self.messages.bind(found.id, found.ref):
                break
        else:
            await self.transactions.change_message(message.id, posting_since=None)
        del self._unanswered_since[message.id]
        return 0
