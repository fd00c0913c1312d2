"""Clicks that were acknowledged and are not settled yet."""

from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, exists, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.click import Batch, Click
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.tables import batches, clicks

_ADD = insert(clicks)
_PENDING = select(clicks.c.seq, clicks.c.key, clicks.c.slack_user, clicks.c.batch).order_by(clicks.c.seq)
_OF_REQUEST = select(clicks.c.data).where(clicks.c.key == bindparam("key"))
_FIRST = _OF_REQUEST.order_by(clicks.c.withdraws.desc(), clicks.c.seq).limit(1)
_WITHDRAWALS = _OF_REQUEST.where(clicks.c.withdraws)
_REMOVE = delete(clicks).where(clicks.c.key == bindparam("of"), clicks.c.id == bindparam("click"))
_FINISHED = select(batches.c.data).where(batches.c.confirmed, ~exists().where(clicks.c.batch == batches.c.id))


class Pending(NamedTuple):
    seq: int
    key: str
    user: str
    batch: str | None


class Clicks:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def add(self, new: list[Click]) -> None:
        if new:
            await self._db.write(_ADD, [_row(click) for click in new])

    async def pending(self) -> list[Pending]:
        """Oldest first."""
        return [Pending(*row) for row in await self._db.rows(_PENDING)]

    async def first(self, key: str) -> Click | None:
        """The oldest, but a withdrawal goes ahead of answers, which may be stuck or may count on its vote."""
        rows = await self._db.rows(_FIRST, {"key": key})
        return Click.model_validate_json(rows[0].data) if rows else None

    async def all(self) -> list[Click]:
        return [Click.model_validate_json(row.data) for row in await self._db.rows(select(clicks.c.data))]

    async def of_user(self, key: str, user: str) -> list[Click]:
        rows = await self._db.rows(_OF_REQUEST.filter_by(slack_user=user).order_by(clicks.c.seq), {"key": key})
        return [Click.model_validate_json(row.data) for row in rows]

    async def has_withdrawal(self, key: str) -> bool:
        return bool(await self._db.rows(_WITHDRAWALS, {"key": key}))

    async def remove(self, connection: AsyncConnection, click: Click) -> None:
        await connection.execute(_REMOVE, {"of": click.key, "click": click.id})

    async def offer_batch(self, batch: Batch, now: float) -> None:
        row = {"id": batch.id, "created_at": now, "confirmed": False, "data": batch.model_dump_json()}
        await self._db.write(insert(batches), row)

    async def confirm_batch(self, batch_id: str, user: str, now: float, reason: str | None = None) -> bool:
        """Turns an offered batch into one click for each request. False when it is unknown or used."""
        unused = update(batches).where(batches.c.id == batch_id, ~batches.c.confirmed)
        async with self._db.transaction() as connection:
            data = await connection.scalar(unused.values(confirmed=True).returning(batches.c.data))
            if data is None:
                return False
            batch = Batch.model_validate_json(data)
            shared = {"id": batch.id, "batch": batch.id, "option": batch.option, "place": batch.place, "reason": reason}
            await connection.execute(_ADD, [_row(Click(key=key, user=user, at=now, **shared)) for key in batch.keys])
        return True

    async def finished_batches(self) -> list[Batch]:
        return [Batch.model_validate_json(row.data) for row in await self._db.rows(_FINISHED)]

    async def remove_batch(self, connection: AsyncConnection, batch: Batch) -> None:
        await connection.execute(delete(batches).where(batches.c.id == batch.id))


def _row(click: Click) -> dict[str, Any]:
    copied = {"slack_user": click.user, "batch": click.batch, "withdraws": click.intent == "withdraw"}
    return {"id": click.id, "key": click.key, "data": click.model_dump_json(), **copied}
