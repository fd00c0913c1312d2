"""Connecting to PostgreSQL, directly or through a pooler such as PgBouncer."""

import asyncio
from contextlib import suppress
from typing import Any, TypeVar

from psycopg import AsyncConnection, Error, OperationalError
from psycopg.abc import PQGen
from psycopg.waiting import wait_async
from sqlalchemy import URL
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

T = TypeVar("T")

REPLY_TIMEOUT = 30
_CANCEL_TIMEOUT = 1
_DEFAULT_OPTIONS = {"connect_timeout": "10", "client_encoding": "utf8"}


def postgres_engine(url: URL, **engine_options: Any) -> AsyncEngine:
    """The URL's query holds libpq's options. Any driver that it names is ignored, so Airflow's own URL will do."""
    options = {**_DEFAULT_OPTIONS, **url.query}
    # A URL written for asyncpg may have these two, which libpq would refuse.
    options.pop("prepared_statement_cache_size", None)
    if ssl := options.pop("ssl", None):
        options.setdefault("sslmode", "require" if str(ssl).lower() == "true" else ssl)
    url = url.set(drivername="postgresql+psycopg", query=options)

    async def connect() -> _Connection:
        # No prepared statements: a pooler may run each transaction on another server connection.
        return await _Connection.connect(prepare_threshold=None, **keywords)

    engine = create_async_engine(url, async_creator=connect, pool_size=6, use_native_hstore=False, **engine_options)
    _, keywords = engine.dialect.create_connect_args(url)
    return engine


class _Connection(AsyncConnection[Any]):
    """Gives up on a server that does not reply. No libpq option does, since a frozen server still acknowledges TCP."""

    async def wait(self, gen: PQGen[T], interval: float = 1, timeout: float | None = None) -> T:
        try:
            async with asyncio.timeout(timeout or REPLY_TIMEOUT):
                # psycopg's own `wait` goes on for ten seconds after it is cancelled, which would delay a shutdown.
                return await wait_async(gen, self.pgconn.socket, interval)
        except TimeoutError:
            await self._abandon()
            raise OperationalError(f"the server did not reply within {REPLY_TIMEOUT} s") from None
        except asyncio.CancelledError:
            await self._abandon()
            raise

    async def _abandon(self) -> None:
        try:
            # Otherwise a statement that waits for a lock would keep its place on the server, and run later.
            with suppress(Error):
                await self.cancel_safe(timeout=_CANCEL_TIMEOUT)
        finally:
            await self.close()
