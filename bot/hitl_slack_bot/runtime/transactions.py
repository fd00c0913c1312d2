"""The one way in which the leader changes the store."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.message import Delivery, Message, MessageRef, Note, Urgency
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.store.lease import fence
from hitl_slack_bot.store.messages import Messages, QueuedMessage
from hitl_slack_bot.store.store import Store


@dataclass
class Transactions:
    """Each transaction locks the lease's row, so they run one at a time, and a deposed leader changes nothing."""

    store: Store
    holder: str
    now: Clock
    subscribers: list[Callable[[QueuedMessage], None]] = field(default_factory=list)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[AsyncConnection]:
        async with self.store.database.transaction() as connection:
            await fence(connection, self.holder)
            yield connection

    @asynccontextmanager
    async def begin(self) -> AsyncIterator["Transaction"]:
        async with self.connect() as connection:
            yield (transaction := Transaction(connection, self.store.messages, self.now()))
        for message in transaction.queued:
            self.queue(message)

    def queue(self, message: QueuedMessage) -> None:
        """Has the message drawn again, and sent if it then differs."""
        for subscriber in self.subscribers:
            subscriber(message)

    async def change_message(self, message_id: str, **columns: Any) -> None:
        async with self.connect() as connection:
            await self.store.messages.change(connection, message_id, **columns)

    async def mark_shown(self, delivery: Delivery, digest: str | None) -> None:
        """Records that Slack shows this revision of the message."""
        if delivery.stale or digest != delivery.digest:
            async with self.connect() as connection:
                await self.store.messages.settle(connection, delivery, digest)

    async def remember(self, name: str, value: str) -> None:
        async with self.connect() as connection:
            await self.store.remember(connection, name, value)


@dataclass
class Transaction:
    """Queues messages together with the change that causes them. Never call Slack or Airflow inside one."""

    connection: AsyncConnection
    messages: Messages
    now: float
    queued: list[QueuedMessage] = field(default_factory=list)

    async def add(self, message: Message, urgency: Urgency, offer: MessageRef | None = None) -> None:
        await self.messages.add(self.connection, message, urgency, self.now)
        if offer:
            await self.messages.change(self.connection, message.id, offer=offer.model_dump_json())
        self.queued.append(QueuedMessage(message.id, message.target, urgency))

    async def redraw(self, request: Request, urgency: Urgency) -> None:
        # Update a mapped task's parent after the card that was clicked, but before any backlog.
        of_parent = urgency if urgency is Urgency.SPARE else min(max(urgency, Urgency.CLOSING), Urgency.FRESH)
        for message_id, how_urgent in ((request.card, urgency), (request.group, of_parent)):
            if message_id:
                await self.touch(message_id, request.target, how_urgent)

    async def touch(self, message_id: str, target: str, urgency: Urgency) -> None:
        await self.messages.touch(self.connection, message_id, urgency)
        self.queued.append(QueuedMessage(message_id, target, urgency))

    async def reply(
        self, request: Request, occasion: str, note: Note, urgency: Urgency = Urgency.FRESH, until: float | None = None
    ) -> str:
        """Queues a note in the request's thread, and gives its id. A second one with the same `occasion` is dropped."""
        if request.draft_number and not request.group:
            occasion = f"{occasion}:{request.draft_number}"
        message = Message(id=fingerprint(request.thread, occasion), kind="note", target=request.target, note=note)
        await self.add(message.but(parent=request.thread, until=until), urgency)
        return message.id

    async def message(self, user: str, occasion: str, note: Note, urgency: Urgency = Urgency.FRESH) -> str:
        """Queues a direct message, and gives its id. A second one with the same `occasion` is dropped."""
        await self.add(message := Message(id=fingerprint(user, occasion), kind="note", target=user, note=note), urgency)
        return message.id
