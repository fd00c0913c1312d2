"""Documents that many audit records share, each stored once under its digest."""

from collections.abc import Collection, Iterable

from sqlalchemy import Table, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.chain import digest
from hitl_slack_bot.store.database import Database


class Contents:
    def __init__(self, database: Database, table: Table) -> None:
        self._db = database
        self._table = table
        insert = database.insert(table)
        newer = insert.excluded.used_at
        self._keep = insert.on_conflict_do_update(
            index_elements=["digest"], set_={"used_at": newer}, where=table.c.used_at < newer
        )

    async def keep(self, connection: AsyncConnection, uses: Iterable[tuple[str, float]]) -> None:
        """Each use is a document, and the time of the record that needs it."""
        last_uses = dict(sorted(uses))
        if rows := [{"digest": digest(data), "used_at": at, "data": data} for data, at in last_uses.items()]:
            await connection.execute(self._keep, rows)

    async def get(self, digests: Collection[str]) -> dict[str, str]:
        table = self._table
        return dict(await self._db.rows(select(table.c.digest, table.c.data).where(table.c.digest.in_(digests))))

    async def all(self) -> list[str]:
        return [row.data for row in await self._db.rows(select(self._table.c.data))]
