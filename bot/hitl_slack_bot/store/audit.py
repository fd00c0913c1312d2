"""The record of every answer, vote and refusal."""

import json
from collections.abc import AsyncGenerator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, bindparam, case, func, insert, or_, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.aliases import Aliases, unqualified
from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.core.chain import Head, link
from hitl_slack_bot.core.message import MessageRef
from hitl_slack_bot.store.contents import Contents
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.tables import aliases, audit, chain, messages, texts

COPIED = ("dag_id", "slack_user", "email", "airflow_user", "result", "batch")
"""With `at`, the fields of a record that are columns too."""

_ADD = insert(audit)
_NEWEST = select(func.max(audit.c.seq)).scalar_subquery()
# Locks the chain's row until the commit, so replicas append in turn. A row that someone inserted is stepped over.
_LOCK_HEAD = (
    update(chain)
    .values(head_seq=case((chain.c.head_seq < _NEWEST, _NEWEST), else_=chain.c.head_seq))
    .returning(chain.c.head_seq, chain.c.head_hash)
)
_MOVE_HEAD = update(chain)
_POSTED = select(*messages.c["id", "channel_id", "ts"]).where(
    messages.c.id.in_([bindparam("card"), bindparam("thread")]), messages.c.ts.is_not(None)
)
_PAGE = 1_000


class Addition(NamedTuple):
    record: AuditRecord
    texts: Sequence[str] = ()
    """Those that the record names by their digests."""
    other_names: Sequence[str] = ()
    """Of the record's person."""


class Entry(NamedTuple):
    number: int
    hash: str
    record: AuditRecord


class Span(NamedTuple):
    base: Head
    """The last record that was pruned, or else the last from before the chain."""
    head: Head
    newest: int
    """The highest number that any row has, or 0."""


class Audit:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.texts = Contents(database, texts)
        self._aliases = Contents(database, aliases)

    async def add(self, connection: AsyncConnection, record: AuditRecord) -> None:
        await self.extend(connection, [Addition(record)])

    async def extend(self, connection: AsyncConnection, additions: Sequence[Addition]) -> None:
        seq, last_hash = (await connection.execute(_LOCK_HEAD)).one()
        rows, names = [], []
        for record, _, other_names in additions:
            data = record.model_dump_json()
            seq, last_hash = seq + 1, link(last_hash, data)
            rows.append(record.model_dump(include={"at", *COPIED}) | {"seq": seq, "hash": last_hash, "data": data})
            if known := {*record.names, *other_names}:
                names.append((json.dumps(sorted(known)), record.at))
        await connection.execute(_ADD, rows)
        await connection.execute(_MOVE_HEAD, {"head_seq": seq, "head_hash": last_hash})
        await self.texts.keep(connection, ((text, each.record.at) for each in additions for text in each.texts))
        await self._aliases.keep(connection, names)

    async def posted(self, connection: AsyncConnection, card: str | None, thread: str) -> dict[str, MessageRef]:
        """Where those of the two messages stand that Slack has taken."""
        rows = await connection.execute(_POSTED, {"card": card, "thread": thread})
        return {row.id: MessageRef(channel_id=row.channel_id, ts=row.ts) for row in rows}

    async def span(self) -> Span | None:
        """None if someone has removed the chain's row."""
        rows = await self._db.rows(select(*chain.c["base_seq", "base_hash", "head_seq", "head_hash"], _NEWEST))
        return Span(Head(*rows[0][:2]), Head(*rows[0][2:4]), rows[0][4] or 0) if rows else None

    async def rows_after(self, number: int | None, limit: int = _PAGE) -> Sequence[Any]:
        """As stored: the number, hash, JSON and time, then the `COPIED` columns."""
        query = select(*audit.c["seq", "hash", "data", "at", *COPIED]).order_by(audit.c.seq).limit(limit)
        return await self._db.rows(query if number is None else query.where(audit.c.seq > number))

    async def aliases(self) -> Aliases:
        return Aliases(map(json.loads, await self._aliases.all()))

    async def decisions_of(self, user: str, limit: int) -> list[AuditRecord]:
        decided = audit.c.result.in_(["answered", "voted", "withdrew", "task_failed"])
        query = select(audit.c.data).where(audit.c.slack_user == user, decided)
        return await self._records(query.order_by(audit.c.seq.desc()).limit(limit))

    async def of_batch(self, batch_id: str) -> list[AuditRecord]:
        return await self._records(select(audit.c.data).where(audit.c.batch == batch_id).order_by(audit.c.seq))

    async def search(
        self, *, dag_id: str | None, person: str | None, since: float | None, before: float | None
    ) -> AsyncGenerator[Entry]:
        """Oldest first, a page at a time."""
        period = [] if since is None else [audit.c.at >= since]
        period += [] if before is None else [audit.c.at < before]
        query = select(audit.c.seq, audit.c.hash, audit.c.data).order_by(audit.c.seq).limit(_PAGE)
        last = 0
        if period:
            # Each `+ 0` keeps an index out of a plan: the times' index finds the range, and the key's pages through it.
            ends = select(func.min(audit.c.seq + 0), func.max(audit.c.seq + 0)).where(*period)
            [(first, final)] = await self._db.rows(ends)
            if first is None:
                return
            last, query = first - 1, query.where(audit.c.seq <= final)
            query = query if since is None else query.where(audit.c.at + 0 >= since)
            query = query if before is None else query.where(audit.c.at + 0 < before)
        if dag_id is not None:
            query = query.where(audit.c.dag_id == dag_id)
        names = None if person is None else {person, *(await self.aliases()).matching(person)}
        if names:
            stored = {*names, *map(unqualified, names)}
            query = query.where(or_(*(column.in_(stored) for column in audit.c["slack_user", "email", "airflow_user"])))
        while rows := await self._db.rows(query.where(audit.c.seq > last)):
            for row in rows:
                record = AuditRecord.model_validate_json(row.data)
                # The column does not say which Airflow a username is from.
                if names is None or names.intersection(record.names):
                    yield Entry(row.seq, row.hash, record)
            last = rows[-1].seq

    async def _records(self, query: Select[str]) -> list[AuditRecord]:
        return [AuditRecord.model_validate_json(row.data) for row in await self._db.rows(query)]
