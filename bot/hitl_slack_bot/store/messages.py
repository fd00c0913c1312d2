"""The messages that Slack should show, and where each one landed."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Integer, bindparam, case, delete, exists, func, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.message import Delivery, Message, MessageRef, Urgency
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.tables import messages, requests

_BY_ID = messages.c.id == bindparam("message")
_GET = select(messages).where(_BY_ID)
_MARK_STALE = {"revision": messages.c.revision + 1, "stale": True}
_TOUCH = update(messages).where(_BY_ID).values(**_MARK_STALE, urgency=bindparam("how_urgent"))
# A write that is queued already keeps its place.
_TOUCH_LAST = _TOUCH.values(
    urgency=case((messages.c.stale, messages.c.urgency), else_=bindparam("how_urgent", type_=Integer))
)
_SETTLE = (
    update(messages).where(_BY_ID).values(digest=bindparam("shows"), stale=messages.c.revision != bindparam("drawn"))
)
_STALE = select(messages.c.id, messages.c.target, messages.c.urgency).where(messages.c.stale).order_by("created_at")


class QueuedMessage(NamedTuple):
    id: str
    target: str
    urgency: int


class Messages:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._add = database.insert(messages).on_conflict_do_nothing()

    async def add(self, connection: AsyncConnection, message: Message, urgency: Urgency, now: float) -> None:
        """Does nothing for an id that is known, which is how a note is sent only once."""
        await connection.execute(self._add, _row(message, urgency, now))

    async def touch(self, connection: AsyncConnection, message_id: str, urgency: Urgency) -> None:
        touch = _TOUCH_LAST if urgency is Urgency.SPARE else _TOUCH
        await connection.execute(touch, {"message": message_id, "how_urgent": urgency})

    async def change(self, connection: AsyncConnection, message_id: str, **columns: Any) -> None:
        await connection.execute(update(messages).where(messages.c.id == message_id).values(columns))

    async def retarget(self, connection: AsyncConnection, thread: str, target: str) -> None:
        """Gives a thread's messages another name for the channel that they are in."""
        await connection.execute(update(messages).filter_by(thread=thread).values(target=target))

    async def retire(self, connection: AsyncConnection, group: str) -> None:
        """Forgets a mapped task's parent message if nothing under it waits, so that a new one is posted."""
        is_live = requests.c.ended_at.is_(None) | (requests.c.status == "revising")
        ended = ~exists().where(requests.c.thread == group, is_live)
        settled = update(messages).where(messages.c.id == group, ~messages.c.stale, ended)
        if (await connection.execute(settled.values(channel_id=None, ts=None, digest=None))).rowcount:
            # Forget the old parent's notes too, or the same notes under the new one would be dropped as repeats.
            is_card = exists().where(requests.c.thread == group, requests.c.card == messages.c.id)
            is_note = (messages.c.thread == group) & (messages.c.id != group) & ~is_card
            await connection.execute(delete(messages).where(is_note, ~messages.c.stale))

    async def settle(self, connection: AsyncConnection, delivery: Delivery, digest: str | None) -> None:
        """Records that Slack shows this revision. The message stays stale if a newer one came meanwhile."""
        await connection.execute(_SETTLE, {"message": delivery.message.id, "shows": digest, "drawn": delivery.revision})

    async def get(self, message_id: str) -> Delivery | None:
        rows = await self._db.rows(_GET, {"message": message_id})
        if not rows:
            return None
        row = rows[0]
        return Delivery(
            message=Message.model_validate_json(row.data).but(target=row.target),
            revision=row.revision,
            stale=row.stale,
            ref=MessageRef(channel_id=row.channel_id, ts=row.ts) if row.ts else None,
            offer=MessageRef.model_validate_json(row.offer) if row.offer else None,
            digest=row.digest,
            posting_since=row.posting_since,
        )

    async def queued(self) -> list[QueuedMessage]:
        return [QueuedMessage(*row) for row in await self._db.rows(_STALE)]

    async def count_queued(self) -> int:
        return int((await self._db.rows(select(func.count()).where(messages.c.stale)))[0][0])

    async def thread_of(self, message: Message) -> MessageRef | None:
        """Where the message's parent is in Slack, if it has one and that is posted."""
        parent = await self.get(message.parent) if message.parent else None
        return parent.ref if parent else None

    async def owner_of(self, ref: MessageRef) -> str | None:
        rows = await self._db.rows(select(messages.c.id).filter_by(**ref.model_dump()))
        return rows[0].id if rows else None

    async def newest_cards(self) -> dict[str, float]:
        """By channel id, when Slack took the newest card or parent that the store knows of."""
        heads = select(messages.c.channel_id, func.max(messages.c.ts)).where(messages.c.ts.is_not(None))
        heads = heads.where(messages.c.id.in_(select(requests.c.thread))).group_by(messages.c.channel_id)
        return {channel: float(ts) for channel, ts in await self._db.rows(heads)}

    # The methods below record facts about Slack, which stay true under a new leader, so they need no lease.

    async def bind(self, message_id: str, ref: MessageRef) -> bool:
        """Records where the message is in Slack. False if it is elsewhere already, or another one owns `ref`."""
        other = messages.alias()
        owned = exists().where(other.c.channel_id == ref.channel_id, other.c.ts == ref.ts, other.c.id != message_id)
        free = or_(messages.c.ts.is_(None), (messages.c.ts == ref.ts) & (messages.c.channel_id == ref.channel_id))
        bound = update(messages).where(messages.c.id == message_id, free, ~owned)
        return bool(await self._db.write(bound.values(**ref.model_dump(), posting_since=None, digest=None)))

    async def found(self, message: Message, ref: MessageRef, now: float, *, stale: bool) -> bool:
        await self._db.write(self._add, _row(message, Urgency.CLOSING, now) | {"stale": stale} | ref.model_dump())
        if not await self.bind(message.id, ref):
            return False
        if stale:
            shown = {"data": message.model_dump_json(), "thread": message.parent or message.id}
            await self._db.write(update(messages).filter_by(id=message.id).values(**_MARK_STALE, **shown))
        return True

    async def invalidate(self, message_ids: Collection[str] | None = None) -> None:
        """Forget what Slack shows for these messages, or for all that are stale, so that they are drawn again."""
        which = messages.c.stale if message_ids is None else messages.c.id.in_(message_ids)
        await self._db.write(update(messages).where(which).values(**_MARK_STALE, digest=None))


def _row(message: Message, urgency: Urgency, now: float) -> dict[str, Any]:
    return {
        "id": message.id,
        "thread": message.parent or message.id,
        "target": message.target,
        "created_at": now,
        "revision": 0,
        "stale": True,
        "urgency": urgency,
        "data": message.model_dump_json(),
    }
