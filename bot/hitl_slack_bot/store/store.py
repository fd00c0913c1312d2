"""The store's parts under one name, and what spans them."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.store.archive import Archive
from hitl_slack_bot.store.audit import Audit
from hitl_slack_bot.store.clicks import Clicks
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.lease import Lease
from hitl_slack_bot.store.messages import Messages
from hitl_slack_bot.store.pruning import Begin, Pruning
from hitl_slack_bot.store.requests import Requests
from hitl_slack_bot.store.tables import facts


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.requests = Requests(database)
        self.messages = Messages(database)
        self.clicks = Clicks(database)
        self.audit = Audit(database)
        self.archive = Archive(database)
        self.lease = Lease(database)

    async def facts(self) -> dict[str, str]:
        return {row.name: row.value for row in await self.database.rows(select(facts))}

    async def remember(self, connection: AsyncConnection, name: str, value: str) -> None:
        insert = self.database.insert(facts).values(name=name, value=value)
        await connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": value}))

    async def prune(self, requests_before: float, audit_before: float | None, begin: Begin) -> None:
        pruning = Pruning(self.database, self.archive, begin)
        await pruning.requests(requests_before)
        if audit_before:
            await pruning.audit(audit_before)
