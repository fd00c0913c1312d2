"""One replica's time as the leader, and the single way in which it changes the store."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from uuid import uuid4

from cachetools import TTLCache
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core import outcome, reminders
from hitl_slack_bot.core.click import AuditRecord, Click
from hitl_slack_bot.core.message import Message, Note, Spot, Urgency
from hitl_slack_bot.core.policy import rules_for
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.service.bot import Bot
from hitl_slack_bot.service.work import Locks, Workers, monotonic
from hitl_slack_bot.store.lease import LeaseLost, fence
from hitl_slack_bot.store.messages import Owed

# Slack shows a private message only to someone who is looking, so later news goes by direct message.
_STILL_LOOKING = 60


class Term:
    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self.holder = uuid4().hex
        self.valid_until = 0.0
        self.workers = Workers(bot.vitals)
        self.request_lock = Locks()
        self.sending: dict[str, str] = {}
        """Request key -> the person whose answer is taking a while."""
        self.on_owed: Callable[[Owed], None] = lambda owed: None
        self.owner = ""
        """Stands for this database on every open card."""
        self.began = monotonic()
        self.first_seen: TTLCache[str, float] = TTLCache(math.inf, bot.timing.hold, monotonic)
        """Request key -> when it was taken up, for as long as its answers are held."""
        self._resigned = False
        self._closing = False
        self._effects = 0
        self._quiet = asyncio.Event()

    def resign(self) -> None:
        self._resigned = True

    def is_valid(self) -> bool:
        return not self._resigned and asyncio.get_running_loop().time() < self.valid_until

    @asynccontextmanager
    async def effect(self) -> AsyncIterator[None]:
        """Around a write to Slack or Airflow and the record of it. The term does not end in the middle of one."""
        if self._closing or not self.is_valid():
            raise LeaseLost
        self._effects += 1
        try:
            yield
        finally:
            self._effects -= 1
            if not self._effects:
                self._quiet.set()

    async def finish_effects(self) -> None:
        self._closing = True
        if self._effects:
            self._quiet.clear()
            await self._quiet.wait()

    @asynccontextmanager
    async def change(self) -> AsyncIterator["Change"]:
        async with self.bot.store.database.transaction() as connection:
            await fence(connection, self.holder)
            yield (change := Change(self.bot, connection))
        for owed in change.owed:
            self.on_owed(owed)


class Change:
    """One transaction. Nothing in it may wait on Slack, Airflow or another query."""

    def __init__(self, bot: Bot, connection: AsyncConnection) -> None:
        self._bot = bot
        self._store = bot.store
        self.connection = connection
        self.owed: list[Owed] = []

    async def save(self, request: Request) -> None:
        await self._store.requests.save(self.connection, request, wake_at(self._bot, request))

    async def place(self, request: Request, urgency: Urgency, offer: Spot | None = None) -> None:
        """Saves a request that is new or has moved, with the messages that are to show it."""
        target, group = request.target, request.group
        if group:
            await self._store.messages.retire(self.connection, group)
        await self.save(request)
        await self.add(Message(id=request.thread, kind="group" if group else "card", target=target), urgency, offer)
        if group and request.card:
            await self.add(Message(id=request.card, kind="card", target=target, parent=group), Urgency.BACKLOG)
        await self.redraw(request, Urgency.BACKLOG if group else urgency)

    async def redraw(self, request: Request, urgency: Urgency) -> None:
        if request.card:
            await self.touch(request.card, request.target, urgency)
        if request.group:
            await self.touch(request.group, request.target, min(max(urgency, Urgency.CLOSING), Urgency.FRESH))

    async def touch(self, message_id: str, target: str, urgency: Urgency) -> None:
        await self._store.messages.touch(self.connection, message_id, urgency)
        self.owed.append(Owed(message_id, target, urgency))

    async def add(self, message: Message, urgency: Urgency, offer: Spot | None = None) -> None:
        await self._store.messages.add(self.connection, message, urgency, self._bot.now())
        if offer:
            await self._store.messages.change(self.connection, message.id, offer=offer.model_dump_json())
        self.owed.append(Owed(message.id, message.target, urgency))

    async def reply(
        self, request: Request, occasion: str, note: Note, urgency: Urgency = Urgency.FRESH, until: float | None = None
    ) -> None:
        """A note in the request's thread, once for each occasion."""
        where = {"target": request.target, "parent": request.thread}
        await self.add(
            Message(id=fingerprint(request.thread, occasion), kind="note", note=note, until=until, **where), urgency
        )

    async def message(self, user: str, occasion: str, note: Note, urgency: Urgency = Urgency.FRESH) -> None:
        """A direct message, once for each occasion."""
        await self.add(Message(id=fingerprint(user, occasion), kind="note", target=user, note=note), urgency)

    async def tell(self, click: Click, note: Note) -> None:
        """Tells the person who clicked, and nobody else."""
        place, occasion = click.place, f"{click.key}:{click.id}"
        if place.channel is None:
            await self.message(click.user, occasion, note, Urgency.DECISION)
            return
        where = {
            "target": place.channel,
            "thread_ts": place.thread_ts,
            "user": click.user,
            "until": click.at + _STILL_LOOKING,
        }
        await self.add(
            Message(id=fingerprint(click.user, occasion), kind="private", note=note, **where), Urgency.DECISION
        )

    async def audit(self, record: AuditRecord) -> None:
        await self._store.audit.add(self.connection, record)


def wake_at(bot: Bot, request: Request) -> float | None:
    """When a request next needs attention of its own accord: a reminder, or a look at what became of its task."""
    if request.outcome:
        return outcome.next_look(request.outcome, bot.now())
    coming = reminders.schedule(request, rules_for(request.terms, bot.routing).route)
    return coming[0][0] if coming else None
