"""Airflow's tables: copies of the real request go in, and what was answered is read out."""

import asyncio
import json
from collections.abc import Sequence
from uuid import UUID

import asyncpg

from benchmarks.rig.inputs import Ask

_ASKS = """jsonb_to_recordset($1::jsonb) AS ask(
    id uuid, run_id text, task_id text, map_index int, created_at timestamptz,
    subject text, body text, options jsonb, params jsonb
)"""
_ONE_PER_RUN = "WHERE ask.map_index <= 0"
_CHANGED = {
    "dag_run": {"id": "nextval('dag_run_id_seq')", "run_id": "ask.run_id"}
    | dict.fromkeys(("queued_at", "start_date", "run_after", "created_at"), "ask.created_at"),
    "task_instance": {name: f"ask.{name}" for name in ("id", "run_id", "task_id", "map_index")}
    | {"task_display_name": "ask.task_id", "start_date": "ask.created_at"},
    "hitl_detail": {name: f"ask.{name}" for name in ("created_at", "subject", "body", "options", "params")}
    | {"ti_id": "ask.id"},
}
_COLUMNS = "SELECT column_name FROM information_schema.columns WHERE table_schema = 'original' AND table_name = $1"


class Rows:
    def __init__(self, pool: asyncpg.Pool) -> None:
        self._pool = pool
        self._copies: list[str] = []

    async def reset(self, asks: Sequence[Ask]) -> None:
        for table, changed in _CHANGED.items():
            columns = [row[0] for row in await self._pool.fetch(_COLUMNS, table)]
            names = ", ".join(f'"{name}"' for name in columns)
            values = ", ".join(changed.get(name, f'original."{name}"') for name in columns)
            which = _ONE_PER_RUN if table == "dag_run" else ""
            self._copies.append(
                f"INSERT INTO {table} ({names}) SELECT {values} FROM original.{table} AS original, {_ASKS} {which}"
            )
        await self._pool.execute("TRUNCATE dag_run CASCADE")
        await self.add(asks)
        await self._pool.execute(f"VACUUM ANALYZE {', '.join(_CHANGED)}")

    async def add(self, asks: Sequence[Ask]) -> None:
        """The requests all begin to wait at once, as this returns."""
        document = json.dumps([vars(ask) | {"task_id": ask.task_id} for ask in asks], default=str)
        async with self._pool.acquire() as connection, connection.transaction():
            for copy in self._copies:
                await connection.execute(copy, document)

    async def time_out(self, ask: Ask) -> None:
        """Fails the task, as a timeout does when there is no default."""
        await self._pool.execute("UPDATE task_instance SET state = 'failed', end_date = now() WHERE id = $1", ask.id)

    async def answers(self) -> dict[UUID, list[str]]:
        rows = await self._pool.fetch("SELECT ti_id, chosen_options FROM hitl_detail WHERE responded_at IS NOT NULL")
        return {row[0]: json.loads(row[1]) for row in rows}

    async def finish_answered_tasks(self) -> None:
        """Stands in for the scheduler, without which the bot would follow an answered task for ever."""
        while True:
            await asyncio.sleep(1)
            await self._pool.execute(
                "UPDATE task_instance SET state = 'success', end_date = now() "
                "FROM hitl_detail WHERE ti_id = id AND state = 'scheduled' AND responded_at IS NOT NULL"
            )
