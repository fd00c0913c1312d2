"""Migrates at start, in a child process, so that Alembic's megabytes do not stay for the life of the bot."""

import asyncio
import multiprocessing
from multiprocessing.connection import Connection

from hitl_slack_bot.commands.problem import database_problem
from hitl_slack_bot.store.database import Database, StoreError


def migrate(url: str) -> None:
    """Forks, so it must be called before any thread or event loop starts."""
    context = multiprocessing.get_context("fork")
    result, report = context.Pipe(duplex=False)
    child = context.Process(target=lambda: asyncio.run(_migrate(url, report)), daemon=True)
    child.start()
    child.join()
    if error := result.recv() if result.poll() else StoreError("its migration was interrupted"):
        raise database_problem(error)


async def _migrate(url: str, report: Connection) -> None:
    try:
        database = Database.at(url)
        try:
            await database.migrate()
        finally:
            await database.close()
    except StoreError as error:
        report.send(error)
    else:
        report.send(None)
