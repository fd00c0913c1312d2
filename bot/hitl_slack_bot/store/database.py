"""One interface to SQLite and PostgreSQL: transactions, errors and migration."""

import os
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import stamina
from sqlalchemy import Connection, Executable, Table, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from hitl_slack_bot.core.errors import Outage

SCHEMA = "0003"
"""The newest migration. Knowing it spares a normal start the import of Alembic."""

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x4849544C
_TIMEOUT = 10
_POSTGRES_RIGHTS = text("""
    SELECT current_setting('transaction_read_only') = 'on', coalesce(
        has_table_privilege(to_regclass('hitl_slack_lease'), 'UPDATE'), has_schema_privilege(current_schema, 'CREATE')
    )
""")


class StoreError(Outage):
    """The database did not confirm the work."""


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self.engine = engine
        # A lone statement needs no BEGIN and COMMIT, which on PostgreSQL are two more round trips.
        self._is_sqlite = engine.dialect.name == "sqlite"
        self.file = Path(engine.url.database or "").absolute() if self._is_sqlite else None
        self._autocommit = engine if self._is_sqlite else engine.execution_options(isolation_level="AUTOCOMMIT")
        self._dialect = import_module(f"sqlalchemy.dialects.{engine.dialect.name}")

    @classmethod
    def at(cls, url: str, **engine_options: Any) -> "Database":
        try:
            parsed = make_url(url)
        except (ArgumentError, ValueError):
            parsed = None
        # SQLAlchemy's own message can quote the password. An @ in one leaves the rest of it in the host's name.
        if parsed is None or "@" in (parsed.host or ""):
            raise StoreError("the URL is malformed; check the port, and percent-encode any password")
        # Statements carry form values, which must stay out of errors and so out of logs.
        options = {"hide_parameters": True, "max_overflow": 0, "pool_timeout": _TIMEOUT, **engine_options}
        if parsed.get_backend_name() == "sqlite":
            if parsed.database in (None, "", ":memory:"):
                raise StoreError("a database in memory would lose clicks at a restart; name a file")
            parsed = parsed.set(database=os.path.expanduser(parsed.database or ""))
            # One connection: SQLite has one writer, and waiting in the pool is fairer than its own sleeping.
            engine = create_async_engine(parsed.set(drivername="sqlite+aiosqlite"), pool_size=1, **options)
            event.listen(engine.sync_engine, "connect", _make_durable)
            return cls(engine)
        # Imported here, so that a bot on SQLite does not load the driver.
        from hitl_slack_bot.store.postgres import postgres_engine

        try:
            return cls(postgres_engine(parsed, **options))
        except ArgumentError:
            raise StoreError("the URL's hosts and ports do not pair up; write ?host=a:5432&host=b:5432") from None

    def insert(self, table: Table) -> Any:
        """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
        return self._dialect.insert(table)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        async with self._begin(self.engine) as connection:
            if not self._is_sqlite:
                # Without this timeout a stalled replica would keep its locks, and with them the lease.
                await connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5s'")
            yield connection

    async def rows(self, statement: Executable, values: dict[str, Any] | None = None) -> Sequence[Any]:
        async with self._begin(self._autocommit) as connection:
            return (await connection.execute(statement, values)).all()

    async def write(self, statement: Executable, values: Any = None) -> int:
        """Gives the number of rows changed."""
        async with self._begin(self._autocommit) as connection:
            return (await connection.execute(statement, values)).rowcount

    @asynccontextmanager
    async def _begin(self, engine: AsyncEngine) -> AsyncIterator[AsyncConnection]:
        try:
            async with engine.begin() as connection:
                yield connection
        except (SQLAlchemyError, OSError) as error:
            cause = getattr(error, "orig", None) or error
            raise StoreError(str(cause).partition("\n")[0] or type(cause).__name__) from error

    async def schema(self) -> str | None:
        """None when the bot has not used this database yet. Creates and changes nothing."""
        if self.file and not os.path.exists(self.file):  # noqa: ASYNC240 - once, at the start
            return None
        async with self._begin(self.engine) as connection:
            return await connection.run_sync(_schema)

    async def check_writable(self) -> None:
        """Raises `StoreError` if the bot could not write here. Writes nothing itself."""
        if self.file:
            _check_file(self.file)
            return
        [(read_only, permitted)] = await self.rows(_POSTGRES_RIGHTS)
        if read_only:
            raise StoreError("it is read-only; give the address of the primary server")
        if not permitted:
            raise StoreError("this role may not create or change the bot's tables; make it the database's owner")

    async def migrate(self) -> None:
        if self.file:
            _check_file(self.file)
            # SQLite does not wait for a lock when it switches to WAL, so retry. The file then stays in that mode.
            async for attempt in stamina.retry_context(on=_is_locked, attempts=None, timeout=_TIMEOUT, wait_max=0.5):
                with attempt:
                    await self.rows(text("PRAGMA journal_mode=WAL"))
        if await self.schema() == SCHEMA:
            return
        async with self._begin(self.engine) as connection:
            # Replicas that start together migrate one at a time; the later ones find nothing left to do.
            lock = "BEGIN IMMEDIATE" if self._is_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            await connection.exec_driver_sql(lock)
            await connection.run_sync(_upgrade)

    async def close(self) -> None:
        await self.engine.dispose()


def _make_durable(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    cursor.execute("PRAGMA synchronous=FULL")
    cursor.close()


def _check_file(file: Path) -> None:
    if not os.path.isdir(file.parent):
        raise StoreError(f"there is no folder {file.parent}; create it, or mount a volume there")
    if os.path.isdir(file):
        raise StoreError(f"{file} is a folder; name a file in it")
    for path in (file.parent, file):
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise StoreError(f"{path} cannot be written by this user; change its owner, or mount a volume there")


def _is_locked(error: BaseException) -> bool:
    return getattr(getattr(error.__cause__, "orig", None), "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY


def _schema(connection: Connection) -> str | None:
    if not inspect(connection).has_table("hitl_slack_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM hitl_slack_version"))
    if found and found > SCHEMA:
        raise StoreError(f"a newer release wrote it (schema {found}); run that release or a later one")
    return found


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    if _schema(connection) == SCHEMA:
        return
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
