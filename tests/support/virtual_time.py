"""An event loop on which waiting takes no time, and a database that needs no thread."""

import asyncio
import functools
import selectors
import sqlite3

import aiosqlite
from sqlalchemy import StaticPool
from sqlalchemy.ext.asyncio import create_async_engine

from hitl_slack_bot.store.database import Database


class _Jumping(selectors.DefaultSelector):
    clock = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting for something that will never happen"
        # A real clock never stands still, and code may rely on that to get past a rounding error.
        self.clock += max(timeout, 1e-6)
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _Jumping()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.clock

    def run_in_executor(self, executor, func, *args):
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def on_virtual_time(test):
    """Runs an async test on a `VirtualLoop`."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            runner.run(test(*args, **kwargs))

    return run


class _InlineConnection(aiosqlite.Connection):
    """Never yields, so a transaction is atomic and every replica can share one connection."""

    def __init__(self, connection):
        super().__init__(lambda: connection, 64)
        self._connection = connection

    async def _execute(self, function, *args, **kwargs):
        return function(*args, **kwargs)

    def __del__(self):
        pass


# One engine for all tests, because compiling the statements anew would cost more than most tests do.
sqlite = sqlite3.connect(":memory:")
_empty = sqlite3.connect(":memory:")


async def _connect():
    return _InlineConnection(sqlite)


engine = create_async_engine(
    "sqlite+aiosqlite:///:memory:", async_creator=_connect, poolclass=StaticPool, hide_parameters=True
)


async def empty_database():
    if _empty.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        _empty.backup(sqlite)
    else:
        await Database(engine).migrate()
        sqlite.backup(_empty)
