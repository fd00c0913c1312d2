"""The store's parts under one name, and what spans them."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from sqlalchemy import delete, exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.store.audit import Audit
from hitl_slack_bot.store.clicks import Clicks
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.lease import Lease
from hitl_slack_bot.store.messages import Messages
from hitl_slack_bot.store.requests import Requests
from hitl_slack_bot.store.tables import audit, batches, facts, messages, requests

Begin = Callable[[], AbstractAsyncContextManager[AsyncConnection]]

_PRUNED_AT_ONCE = 200
_RECORDS_AT_ONCE = 1_000
# Not for ever, since a card in an archived channel can never be changed.
_STALE_GRACE = 30 * 86_400


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.requests = Requests(database)
        self.messages = Messages(database)
        self.clicks = Clicks(database)
        self.audit = Audit(database)
        self.lease = Lease(database)

    async def facts(self) -> dict[str, str]:
        return {row.name: row.value for row in await self.database.rows(select(facts))}

    async def remember(self, connection: AsyncConnection, name: str, value: str) -> None:
        insert = self.database.insert(facts).values(name=name, value=value)
        await connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": value}))

    async def prune(self, requests_before: float, audit_before: float | None, begin: Begin) -> None:
        """A mapped task goes whole or not at all, so that its parent's counts stay true.

        A request stays longer while one of its messages is stale: after an outage it can be old as soon as it ends.
        """
        is_stale = requests.c.thread.in_(select(messages.c.thread).where(messages.c.stale))
        last_end = func.max(requests.c.ended_at)
        ended = (
            select(requests.c.thread)
            .group_by(requests.c.thread)
            .having(func.count() == func.count(requests.c.ended_at), last_end < requests_before)
            .having(~is_stale | (last_end < requests_before - _STALE_GRACE))
        )
        orphaned = ~exists().where(requests.c.thread == messages.c.thread)
        while threads := [row.thread for row in await self.database.rows(ended.limit(_PRUNED_AT_ONCE))]:
            async with begin() as connection:
                # Asked again, since another index may have joined a thread meanwhile.
                still_ended = requests.c.thread.in_(ended.where(requests.c.thread.in_(threads)).correlate(None))
                await connection.execute(delete(requests).where(still_ended))
                await connection.execute(delete(messages).where(messages.c.thread.in_(threads), orphaned))
        # A card that its request has left can be old by the time that its stub is due.
        settled = ~messages.c.stale | (messages.c.created_at < requests_before - _STALE_GRACE)
        async with begin() as connection:
            await connection.execute(delete(messages).where(messages.c.created_at < requests_before, orphaned, settled))
            await connection.execute(
                delete(batches).where(batches.c.created_at < requests_before, ~batches.c.confirmed)
            )
        old = select(audit.c.seq).where(audit.c.at < audit_before).limit(_RECORDS_AT_ONCE) if audit_before else None
        while old is not None and await self.database.rows(old.limit(1)):
            async with begin() as connection:
                await connection.execute(delete(audit).where(audit.c.seq.in_(old)))
