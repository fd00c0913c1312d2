"""Deletes what is old, in slices small enough that a click never waits long for the database."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from itertools import takewhile

from sqlalchemy import Column, ColumnElement, delete, exists, func, select, tuple_, update
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.chain import UNCHAINED
from hitl_slack_bot.store.archive import Archive
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.tables import aliases, archive, audit, batches, chain, messages, requests, texts

Begin = Callable[[], AbstractAsyncContextManager[AsyncConnection]]

_REQUESTS_AT_ONCE = 20
_ROWS_AT_ONCE = 100
# A pool hands a connection that was just returned to whoever asks first, which without a rest would be the next slice.
_REST = 0.005
# Not for ever, since a card in an archived channel can never be changed.
_STALE_GRACE = 30 * 86_400
_ORPHANED = ~exists().where(requests.c.thread == messages.c.thread)
_LOCK_CHAIN = update(chain).values(id=chain.c.id)


@dataclass
class Pruning:
    database: Database
    archive: Archive
    begin: Begin

    async def requests(self, before: float) -> None:
        """A mapped task goes whole or not at all, so that its parent's counts stay true."""
        order = requests.c.ended_at, requests.c.key
        old = select(*order, requests.c.thread, requests.c.map_index).where(requests.c.ended_at < before)
        page = old = old.order_by(*order).limit(_REQUESTS_AT_ONCE)
        judged: set[str] = set()
        while rows := await self.database.rows(page):
            await self._threads({row.thread for row in rows if row.map_index < 0}, before)
            for group in {row.thread for row in rows if row.map_index >= 0} - judged:
                judged.add(group)
                await self._threads([group], before)
            page = old.where(requests.c.ended_at >= rows[-1].ended_at, tuple_(*order) > tuple(rows[-1][:2]))
            await asyncio.sleep(_REST)
        await self._loose_messages(before)
        await self._delete(batches.c.id, (batches.c.created_at < before) & ~batches.c.confirmed)

    async def audit(self, before: float) -> None:
        """From the oldest up to the first record that must stay, so that what is left is still one chain."""
        oldest = select(audit.c.seq, audit.c.hash, audit.c.at).order_by(audit.c.seq).limit(_ROWS_AT_ONCE)
        while old := [*takewhile(lambda row: row.at < before, await self.database.rows(oldest))]:
            async with self._slice() as connection:
                await connection.execute(delete(audit).where(audit.c.seq <= old[-1].seq))
                if last := next((row for row in reversed(old) if row.hash != UNCHAINED), None):
                    await connection.execute(update(chain).values(base_seq=last.seq, base_hash=last.hash))
        await self._delete(archive.c.key, archive.c.ended_at < before)
        earliest = func.coalesce(select(func.min(audit.c.at)).scalar_subquery(), before)
        for table in (texts, aliases):
            await self._delete(table.c.digest, (table.c.used_at < before) & (table.c.used_at < earliest))

    async def _threads(self, threads: Collection[str], before: float) -> None:
        """A request stays longer while one of its messages is stale: after an outage it can be old once it ends."""
        if not threads:
            return
        is_stale = exists().where(messages.c.thread == requests.c.thread, messages.c.stale)
        last_end = func.max(requests.c.ended_at)
        ended = (
            select(requests.c.thread)
            .where(requests.c.thread.in_(threads))
            .group_by(requests.c.thread)
            .having(func.count() == func.count(requests.c.ended_at), last_end < before)
            .having(~is_stale | (last_end < before - _STALE_GRACE))
        )
        async with self._slice() as connection:
            if finished := (await connection.scalars(ended)).all():
                await self.archive.add(connection, finished)
                await connection.execute(delete(requests).where(requests.c.thread.in_(finished)))
                await connection.execute(delete(messages).where(messages.c.thread.in_(finished)))

    async def _loose_messages(self, before: float) -> None:
        # A card that its request has left can be old by the time that its stub is due.
        settled = ~messages.c.stale | (messages.c.created_at < before - _STALE_GRACE)
        is_loose = (messages.c.created_at < before) & _ORPHANED & settled
        page = everything = select(messages.c.id, is_loose).order_by(messages.c.id).limit(_ROWS_AT_ONCE)
        while rows := await self.database.rows(page):
            if loose := [message_id for message_id, can_go in rows if can_go]:
                async with self._slice() as connection:
                    await connection.execute(delete(messages).where(messages.c.id.in_(loose), is_loose))
            page = everything.where(messages.c.id > rows[-1].id)
            await asyncio.sleep(_REST)

    async def _delete(self, key: Column[str], is_old: ColumnElement[bool]) -> None:
        while keys := [row[0] for row in await self.database.rows(select(key).where(is_old).limit(_ROWS_AT_ONCE))]:
            async with self._slice() as connection:
                await connection.execute(delete(key.table).where(key.in_(keys), is_old))

    @asynccontextmanager
    async def _slice(self) -> AsyncIterator[AsyncConnection]:
        async with self.begin() as connection:
            # No replica then adds a record that needs a text which this slice deletes.
            await connection.execute(_LOCK_CHAIN)
            yield connection
        await asyncio.sleep(_REST)
