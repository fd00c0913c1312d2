"""The record of every answer, vote and refusal."""

from collections.abc import AsyncGenerator

from sqlalchemy import Select, func, insert, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.tables import audit

_ADD = insert(audit)
_COPIED = {"at", "dag_id", "slack_user", "email", "airflow_user", "result", "batch"}
_PAGE = 2_000


class Audit:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def add(self, connection: AsyncConnection, record: AuditRecord) -> None:
        await connection.execute(_ADD, record.model_dump(include=_COPIED) | {"data": record.model_dump_json()})

    async def decisions_of(self, user: str, limit: int) -> list[AuditRecord]:
        decided = audit.c.result.in_(["answered", "voted", "withdrew", "task_failed"])
        query = select(audit.c.data).where(audit.c.slack_user == user, decided)
        return await self._records(query.order_by(audit.c.seq.desc()).limit(limit))

    async def of_batch(self, batch_id: str) -> list[AuditRecord]:
        return await self._records(select(audit.c.data).where(audit.c.batch == batch_id).order_by(audit.c.seq))

    async def search(
        self, *, dag_id: str | None, person: str | None, since: float | None, before: float | None
    ) -> AsyncGenerator[AuditRecord]:
        """Oldest first, a page at a time."""
        query = select(audit.c.seq, audit.c.data).order_by(audit.c.seq).limit(_PAGE)
        if dag_id is not None:
            query = query.where(audit.c.dag_id == dag_id)
        if person is not None:
            names = (audit.c.slack_user, audit.c.email, audit.c.airflow_user)
            named = or_(*(func.lower(name) == func.lower(person) for name in names))
            # Some records, such as a click that came too late, know the person by Slack id alone.
            ids = [row.slack_user for row in await self._db.rows(select(audit.c.slack_user).where(named).distinct())]
            query = query.where(named | audit.c.slack_user.in_(filter(None, ids)))
        if since is not None:
            query = query.where(audit.c.at >= since)
        if before is not None:
            query = query.where(audit.c.at < before)
        last = 0
        while rows := await self._db.rows(query.where(audit.c.seq > last)):
            for row in rows:
                yield AuditRecord.model_validate_json(row.data)
            last = rows[-1].seq

    async def _records(self, query: Select[str]) -> list[AuditRecord]:
        return [AuditRecord.model_validate_json(row.data) for row in await self._db.rows(query)]
