"""Sends each stale message, most urgent first, and records what Slack then shows."""

import asyncio
from dataclasses import dataclass
from typing import Any

import structlog
from cachetools import LRUCache

from hitl_slack_bot.core.message import Delivery, MessageRef, Urgency
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.snapshot import deployment_of
from hitl_slack_bot.delivery.drawing import Painter
from hitl_slack_bot.delivery.planning import Plan, Planner, Write
from hitl_slack_bot.delivery.undeliverable import Undeliverable
from hitl_slack_bot.runtime.leadership import Leadership
from hitl_slack_bot.runtime.queues import Lanes, Locks
from hitl_slack_bot.runtime.timing import Clock, monotonic
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.slack.actions import numbered
from hitl_slack_bot.slack.api import SlackApi, SlackBusy, SlackRefused
from hitl_slack_bot.slack.history import History
from hitl_slack_bot.store.messages import Messages, QueuedMessage

log = structlog.get_logger()

_BAD_LAYOUT = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
_NOT_EDITABLE = {"message_not_found", "cant_update_message"}
_BETWEEN_PARENT_UPDATES = 3


@dataclass
class Outbox:
    messages: Messages
    transactions: Transactions
    leadership: Leadership
    slack: SlackApi
    history: History
    painter: Painter
    planner: Planner
    undeliverable: Undeliverable
    routing: Routing
    now: Clock

    def __post_init__(self) -> None:
        self._lanes = Lanes(self.leadership.workers, "delivery", self._deliver)
        self._lock = Locks()
        self._unconfirmed_updates: set[str] = set()
        self._next_parent_update: LRUCache[str, float] = LRUCache(1_024)

    async def start(self, collect_every: float) -> None:
        # The last leader may have died between an update and its record.
        await self.messages.invalidate()
        self.transactions.subscribers.append(self._queue)
        self.leadership.workers.every(collect_every, "outbox", self._collect)

    def _queue(self, message: QueuedMessage) -> None:
        # Deployments that share a channel take turns in it.
        lane = message.id if message.urgency == Urgency.DECISION else f"{message.target} {deployment_of(message.id)}"
        self._lanes.put((Urgency(message.urgency), lane), message.id)

    async def _collect(self) -> None:
        for message in await self.messages.queued():
            if message.id not in self._lanes:
                self._queue(message)

    async def _deliver(self, message_id: str, lane: tuple[Urgency, str]) -> float | None:
        drawn_under = self.routing.version
        async with self._lock(message_id):
            write = await self._plan(await self.messages.get(message_id))
        if not isinstance(write, Write):
            return write
        # Wait outside the lock, so that a routine update cannot hold up a more urgent one of the same message.
        await self.slack.wait_for_rate_limit(write.method, lane[0], write.params["channel"])
        async with self._lock(message_id):
            if (latest := await self.messages.get(message_id)) != write.delivery or self.routing.version != drawn_under:
                newer = await self._plan(latest)
                if not isinstance(newer, Write):
                    return newer
                if newer.method != write.method:
                    return 0
                write = newer
            try:
                async with self.leadership.effect():
                    return await self._write(write, lane[0])
            except SlackBusy:
                return 0
            except SlackRefused as error:
                return await self._refused(write.delivery, error)

    async def _plan(self, delivery: Delivery | None) -> Plan:
        if delivery is None:
            return None
        message = delivery.message
        if message.kind == "private":
            return await self._plan_private(delivery)
        if wait := self.undeliverable.wait(delivery) or max(
            self._next_parent_update.get(message.id, 0) - monotonic(), 0
        ):
            return wait
        try:
            return await self.planner.plan(delivery, force=message.id in self._unconfirmed_updates)
        except SlackRefused as error:
            return await self.undeliverable.report(delivery, error)

    async def _plan_private(self, delivery: Delivery) -> Write | None:
        message = delivery.message
        drawing = await self.painter.draw(message)
        if drawing is None or not delivery.stale:
            return None
        if not drawing.is_open:
            await self._queue_as_direct_message(delivery)
            return None
        params = {"channel": message.target, "user": message.user, "thread_ts": message.thread_ts}
        return Write("chat.postEphemeral", delivery, drawing, params)

    async def _write(self, write: Write, urgency: Urgency) -> float | None:
        delivery, message = write.delivery, write.delivery.message
        if write.method == "chat.postMessage":
            await self.transactions.change_message(message.id, posting_since=self.now())
            try:
                posted = await self._send(write, urgency)
            except (SlackBusy, SlackRefused):
                await self.transactions.change_message(message.id, posting_since=None)
                raise
            ref = MessageRef(channel_id=posted["channel"], ts=posted["ts"])
            if not await self.messages.bind(message.id, ref):
                # Another leader posted it while this one stalled.
                await self.history.remove(ref)
                return 0
        else:
            self._unconfirmed_updates.add(message.id)
            try:
                await self._send(write, urgency)
            finally:
                if not self.leadership.is_valid():
                    # This update may have overwritten a newer leader's, so have that leader send the message again.
                    await asyncio.shield(self.messages.invalidate([message.id]))
        await self.transactions.mark_shown(delivery, write.drawing.digest)
        self._unconfirmed_updates.discard(message.id)
        if message.kind == "group":
            self._next_parent_update[message.id] = monotonic() + _BETWEEN_PARENT_UPDATES
        return None

    async def _send(self, write: Write, urgency: Urgency) -> dict[str, Any]:
        content = write.drawing.content
        while True:
            try:
                blocks = numbered(content["blocks"], write.delivery.revision)
                return await self.slack.send(write.method, **write.params, **content | {"blocks": blocks})
            except SlackRefused as error:
                if error.code not in _BAD_LAYOUT or (plainer := next(write.drawing.layouts, None)) is None:
                    raise
                log.warning("Slack refused a layout, so a plainer one goes out", error=error.code)
                content = plainer
                await self.slack.wait_for_rate_limit(write.method, urgency, write.params["channel"])

    async def _refused(self, delivery: Delivery, error: SlackRefused) -> float | None:
        if delivery.message.kind == "private":
            await self._queue_as_direct_message(delivery)
            return None
        if error.code in _NOT_EDITABLE:
            log.info("the message cannot be edited, so a new one is posted", error=error.code)
            self._unconfirmed_updates.discard(delivery.message.id)
            await self.transactions.change_message(delivery.message.id, channel_id=None, ts=None, digest=None)
            return 0
        if error.code in _BAD_LAYOUT:
            raise error
        return await self.undeliverable.report(delivery, error)

    async def _queue_as_direct_message(self, private: Delivery) -> None:
        message = private.message
        assert message.user and message.note
        async with self.transactions.begin() as transaction:
            await transaction.message(message.user, message.id, message.note, Urgency.DECISION)
            await self.messages.settle(transaction.connection, private, None)
