"""The row that says which replica leads."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.tables import lease

_FENCE = update(lease).where(lease.c.holder == bindparam("me")).values(id=lease.c.id)


class LeaseLost(Outage):
    """Another replica may lead now, so this one must change nothing."""


@dataclass(frozen=True)
class Heartbeat:
    holder: str | None
    beat: int


async def fence(connection: AsyncConnection, holder: str) -> None:
    """Ties a transaction to the lease: it fails if the lease has moved, and the lease cannot move until it ends."""
    if not (await connection.execute(_FENCE, {"me": holder})).rowcount:
        raise LeaseLost


class Lease:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def heartbeat(self) -> Heartbeat:
        return Heartbeat(*(await self._db.rows(select(lease.c.holder, lease.c.beat)))[0])

    async def take(self, holder: str, unchanged: Heartbeat) -> bool:
        taken = update(lease).where(lease.c.beat == unchanged.beat).values(holder=holder, beat=lease.c.beat + 1)
        return bool(await self._db.write(taken))

    async def renew(self, holder: str) -> bool:
        return bool(await self._db.write(update(lease).where(lease.c.holder == holder).values(beat=lease.c.beat + 1)))

    async def release(self, holder: str) -> None:
        await self._db.write(update(lease).where(lease.c.holder == holder).values(holder=None))
