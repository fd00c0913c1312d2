"""Connecting to SQLite or PostgreSQL. All that differs between the two is here."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Executable, Table, event, inspect, make_url, text
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

SCHEMA = "0001"
"""The newest migration. Knowing it spares a normal start the import of Alembic."""

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x4849544C
_TIMEOUT = 10


class StoreError(Exception):
    """The database did not confirm the work."""


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self.engine = engine
        # A lone statement needs no BEGIN and COMMIT, which on PostgreSQL are two more round trips.
        self._is_sqlite = engine.dialect.name == "sqlite"
        self._single = engine if self._is_sqlite else engine.execution_options(isolation_level="AUTOCOMMIT")
        self._dialect = import_module(f"sqlalchemy.dialects.{engine.dialect.name}")
        self._errors: tuple[type[Exception], ...] = (SQLAlchemyError, OSError)
        if not self._is_sqlite:
            # Its errors from connecting pass through SQLAlchemy unwrapped.
            import asyncpg

            self._errors += (asyncpg.PostgresError, asyncpg.InterfaceError)

    @classmethod
    def at(cls, url: str, **engine_options: Any) -> "Database":
        parsed = make_url(url)
        # Statements carry form values, which must stay out of errors and so out of logs.
        options = {"hide_parameters": True, "max_overflow": 0, "pool_timeout": _TIMEOUT, **engine_options}
        if parsed.get_backend_name() == "sqlite":
            # One connection: SQLite has one writer, and waiting in the pool is fairer than its own sleeping.
            engine = create_async_engine(parsed.set(drivername="sqlite+aiosqlite"), pool_size=1, **options)
            event.listen(engine.sync_engine, "connect", _make_durable)
            return cls(engine)
        connect = {
            # As a DSN, so that libpq's options, such as sslmode, mean what they do everywhere else.
            "dsn": parsed.set(drivername="postgresql").render_as_string(hide_password=False),
            "timeout": _TIMEOUT,
            "command_timeout": _TIMEOUT * 3,
        }
        return cls(create_async_engine("postgresql+asyncpg://", pool_size=6, connect_args=connect, **options))

    def insert(self, table: Table) -> Any:
        """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
        return self._dialect.insert(table)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        async with self._begin(self.engine) as connection:
            if not self._is_sqlite:
                # Or a stalled replica would keep its locks, and with them the lease.
                await connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '5s'")
            yield connection

    async def rows(self, statement: Executable, values: dict[str, Any] | None = None) -> Sequence[Any]:
        async with self._begin(self._single) as connection:
            return (await connection.execute(statement, values)).all()

    async def write(self, statement: Executable, values: Any = None) -> int:
        """Gives the number of rows changed."""
        async with self._begin(self._single) as connection:
            return (await connection.execute(statement, values)).rowcount

    @asynccontextmanager
    async def _begin(self, engine: AsyncEngine) -> AsyncIterator[AsyncConnection]:
        try:
            async with engine.begin() as connection:
                yield connection
        except self._errors as error:
            cause = getattr(error, "orig", None) or error
            raise StoreError(str(cause).partition("\n")[0] or type(cause).__name__) from error

    async def schema(self) -> str | None:
        async with self._begin(self.engine) as connection:
            return await connection.run_sync(_schema)

    async def migrate(self) -> None:
        if await self.schema() == SCHEMA:
            return
        async with self._begin(self.engine) as connection:
            # Replicas that start together take turns; the later ones find nothing left to do.
            lock = "BEGIN IMMEDIATE" if self._is_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            await connection.exec_driver_sql(lock)
            await connection.run_sync(_upgrade)

    async def close(self) -> None:
        await self.engine.dispose()


def _make_durable(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    cursor.execute("PRAGMA journal_mode=WAL")
    cursor.execute("PRAGMA synchronous=FULL")
    cursor.close()


def _schema(connection: Connection) -> str | None:
    if not inspect(connection).has_table("hitl_slack_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM hitl_slack_version"))  # type: ignore[no-any-return]


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    if (found := _schema(connection)) and found > SCHEMA:
        raise StoreError(f"a newer release wrote it (schema {found}); run that release or a later one")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
