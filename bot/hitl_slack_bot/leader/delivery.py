"""Makes Slack show what each stored message should, and changes only what differs."""

import asyncio
from dataclasses import dataclass
from typing import Any

import structlog
from cachetools import LRUCache

from hitl_slack_bot.core.message import Delivery, Message, Spot, Urgency
from hitl_slack_bot.leader.drawing import AwaitsReview, Drawing, draw, draw_forgotten
from hitl_slack_bot.leader.inherited import Inherited
from hitl_slack_bot.leader.recovery import Recovery
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.undeliverable import Undeliverable
from hitl_slack_bot.service.work import Lanes, Locks, monotonic
from hitl_slack_bot.slack.api import SlackBusy, SlackRefused
from hitl_slack_bot.slack.blocks import NO_UNFURL
from hitl_slack_bot.store.messages import Owed

log = structlog.get_logger()

_BAD_LAYOUT = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
_NOT_EDITABLE = {"message_not_found", "cant_update_message"}
_PARENT_EVERY = 3
_POST_SETTLES = 5
_CLOCK_SKEW = 120
_SOON = 1


@dataclass(frozen=True)
class _Write:
    method: str
    delivery: Delivery
    drawing: Drawing
    params: dict[str, Any]


class Deliverer:
    def __init__(self, term: Term, recovery: Recovery, inherited: Inherited) -> None:
        self._term = term
        self._bot = term.bot
        self._messages = term.bot.store.messages
        self._recovery = recovery
        self._inherited = inherited
        self._posting_noticed: dict[str, float] = {}
        self._undeliverable = Undeliverable(term)
        self._lanes = Lanes(term.workers, "delivery", self._deliver)
        self._lock = Locks()
        self._unsure: set[str] = set()
        self._parent_due: LRUCache[str, float] = LRUCache(1_024)

    async def start(self) -> None:
        # The last leader may have died between an update and its record.
        await self._messages.doubt()
        self._term.on_owed = self.owe
        self._term.workers.every(self._bot.timing.sweep, "outbox", self._collect)

    def owe(self, owed: Owed) -> None:
        lane = owed.id if owed.urgency == Urgency.DECISION else owed.target
        self._lanes.put((Urgency(owed.urgency), lane), owed.id)

    async def _collect(self) -> None:
        for owed in await self._messages.owed():
            if owed.id not in self._lanes:
                self.owe(owed)

    async def _deliver(self, message_id: str, lane: tuple[Urgency, str]) -> float | None:
        async with self._lock(message_id):
            write = await self._plan(await self._messages.get(message_id))
        if not isinstance(write, _Write):
            return write
        # Outside the lock, so that a card waiting its turn does not hold up its own closing.
        await self._bot.slack.turn(write.method, lane[0], write.params["channel"])
        async with self._lock(message_id):
            if (now := await self._messages.get(message_id)) != write.delivery:
                newer = await self._plan(now)
                if not isinstance(newer, _Write):
                    return newer
                if newer.method != write.method:
                    return 0
                write = newer
            try:
                async with self._term.effect():
                    return await self._write(write, lane[0])
            except SlackBusy:
                return 0
            except SlackRefused as error:
                return await self._refused(write.delivery, error)

    async def _plan(self, delivery: Delivery | None) -> _Write | float | None:
        """The write that is needed, or the seconds until it makes sense to look again, or None for nothing to do."""
        if delivery is None:
            return None
        message = delivery.message
        if message.kind == "private":
            return await self._plan_private(delivery)
        if wait := self._undeliverable.wait(delivery) or self._parent_rest(message):
            return wait
        try:
            return await self._plan_write(delivery)
        except AwaitsReview:
            return None
        except SlackRefused as error:
            return await self._undeliverable.report(delivery, error)

    def _parent_rest(self, message: Message) -> float:
        return max(self._parent_due.get(message.id, 0) - monotonic(), 0)

    async def _plan_private(self, delivery: Delivery) -> _Write | None:
        message = delivery.message
        drawing = await draw(self._term, message)
        if drawing is None or not delivery.owed:
            return None
        if not drawing.is_open:
            await self._send_directly(delivery)
            return None
        params = {"channel": message.target, "user": message.user, "thread_ts": message.thread_ts}
        return _Write("chat.postEphemeral", delivery, drawing, params)

    async def _locate(self, delivery: Delivery) -> Delivery:
        """Looks for a message that stands for this one already: from a lost database, a lost reply or the notifier."""
        message, offer = delivery.message, delivery.offer
        if message.note is None:
            await self._recovery.search(offer.channel_id if offer else await self._bot.channels.resolve(message.target))
        if offer:
            await self._adopt(message, offer)
        return await self._messages.get(message.id) or delivery

    async def _adopt(self, message: Message, offer: Spot) -> None:
        # An Airflow that was cloned from another has its hand-offs, and so points at its cards.
        is_foreign = offer in self._recovery.foreign
        adopted = not is_foreign and await self._messages.bind(message.id, offer)
        if not adopted and not is_foreign and not await self._messages.owner_of(offer) and message.kind == "group":
            # Index 0 ran after the parent was posted for another index.
            await self._recovery.history.remove(offer)
        async with self._term.change() as change:
            await self._messages.change(change.connection, message.id, offer=None)

    async def _plan_write(self, delivery: Delivery) -> _Write | float | None:
        message = delivery.message
        if message.kind == "card" and message.origin:
            await self._recovery.restore(delivery)
            return 0
        if await self._inherited.blocks_edit(message.id):
            return _SOON
        drawing = await draw(self._term, message)
        may_be_posted = (drawing and drawing.is_open) or delivery.posting_since is not None
        if (delivery.offer or (delivery.spot is None and may_be_posted)) and (
            located := await self._locate(delivery)
        ) != delivery:
            return await self._plan_write(located)
        if drawing is None and message.origin:
            if not self._recovery.has_seen_all():
                return _SOON
            drawing = draw_forgotten(self._term, message)
        if drawing is None:
            await self._settle(delivery, delivery.digest)
            return None
        if delivery.spot is None:
            return await self._plan_post(delivery, drawing)
        if message.note or (delivery.digest == drawing.digest and message.id not in self._unsure):
            await self._settle(delivery, delivery.digest)
            return None
        return _Write("chat.update", delivery, drawing, {"channel": delivery.spot.channel_id, "ts": delivery.spot.ts})

    async def _plan_post(self, delivery: Delivery, drawing: Drawing) -> _Write | float | None:
        message = delivery.message
        if not drawing.is_open and delivery.posting_since is None:
            await self._settle(delivery, None)
            return None
        parent = await self._messages.get(message.parent) if message.parent else None
        if parent and parent.spot is None and parent.owed:
            return _SOON
        if parent and await self._messages.get(message.id) != delivery:
            # The search that found the parent may have found this one too.
            return 0
        thread = parent.spot if parent else None
        channel = thread.channel_id if thread else await self._bot.channels.resolve(message.target)
        thread_ts = thread.ts if thread else None
        if delivery.posting_since is not None:
            return await self._find_post(delivery, delivery.posting_since, channel, thread_ts)
        params = {"channel": channel, "thread_ts": thread_ts, **NO_UNFURL}
        return _Write("chat.postMessage", delivery, drawing, params)

    async def _find_post(self, delivery: Delivery, since: float, channel: str, thread_ts: str | None) -> float:
        """Slack takes no idempotency key, so a post that got no reply is looked for before it is made again."""
        message_id = delivery.message.id
        if (wait := self._posting_noticed.setdefault(message_id, monotonic()) + _POST_SETTLES - monotonic()) > 0:
            return wait
        # By Slack's own clock too, since this machine's may be ahead of it.
        oldest = min(since, (await self._messages.newest_cards()).get(channel, 0)) - _CLOCK_SKEW
        async for found in self._recovery.history.since(channel, max(oldest, since - 86_400), thread_ts):
            is_ours = delivery.message.note or (found.tag and found.tag.owner in (None, self._term.owner))
            if found.id == message_id and is_ours and await self._messages.bind(found.id, found.spot):
                break
        else:
            await self._set(delivery, posting_since=None)
        del self._posting_noticed[message_id]
        return 0

    async def _write(self, write: _Write, urgency: Urgency) -> float | None:
        delivery, drawing = write.delivery, write.drawing
        message = delivery.message
        if write.method == "chat.postMessage":
            await self._set(delivery, posting_since=self._bot.now())
            try:
                posted = await self._send(write, urgency)
            except (SlackBusy, SlackRefused):
                await self._set(delivery, posting_since=None)
                raise
            spot = Spot(channel_id=posted["channel"], ts=posted["ts"])
            if not await self._messages.bind(message.id, spot):
                # Another leader posted it while this one stalled.
                await self._recovery.history.remove(spot)
                return 0
        else:
            self._unsure.add(message.id)
            try:
                await self._send(write, urgency)
            finally:
                if not self._term.is_valid():
                    # This may have landed after a newer leader's update, and only that leader can put it right.
                    await asyncio.shield(self._messages.doubt([message.id]))
        await self._settle(delivery, drawing.digest)
        self._unsure.discard(message.id)
        if message.kind == "group":
            self._parent_due[message.id] = monotonic() + _PARENT_EVERY
        return None

    async def _send(self, write: _Write, urgency: Urgency) -> dict[str, Any]:
        content = write.drawing.content
        while True:
            try:
                return await self._bot.slack.send(write.method, **write.params, **content)
            except SlackRefused as error:
                if error.code not in _BAD_LAYOUT or (plainer := next(write.drawing.layouts, None)) is None:
                    raise
                log.warning("Slack refused a layout, so a plainer one goes out", error=error.code)
                content = plainer
                await self._bot.slack.turn(write.method, urgency, write.params["channel"])

    async def _refused(self, delivery: Delivery, error: SlackRefused) -> float | None:
        message = delivery.message
        if message.kind == "private":
            await self._send_directly(delivery)
            return None
        if error.code in _NOT_EDITABLE:
            log.info("the message cannot be edited, so a new one is posted", error=error.code)
            self._unsure.discard(message.id)
            await self._set(delivery, channel_id=None, ts=None, digest=None)
            return 0
        if error.code in _BAD_LAYOUT:
            raise error
        return await self._undeliverable.report(delivery, error)

    async def _send_directly(self, private: Delivery) -> None:
        message = private.message
        assert message.user and message.note
        async with self._term.change() as change:
            await change.message(message.user, message.id, message.note, Urgency.DECISION)
            await self._messages.settle(change.connection, private, None)

    async def _settle(self, delivery: Delivery, digest: str | None) -> None:
        if delivery.owed or digest != delivery.digest:
            async with self._term.change() as change:
                await self._messages.settle(change.connection, delivery, digest)

    async def _set(self, delivery: Delivery, **columns: Any) -> None:
        async with self._term.change() as change:
            await self._messages.change(change.connection, delivery.message.id, **columns)
