"""Setting the database up, and what happens when it fails."""

import asyncio
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.store import database as database_module
from hitl_slack_bot.store.database import SCHEMA, Database, StoreError
from hitl_slack_bot.store.tables import metadata
from tests.store.records import click, request, save

REPLICA = """
import asyncio, sys
import alembic.command
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.store import Store
from tests.store.records import click, request, save

async def main(url, name):
    store = Store(Database.at(url))
    print("ready", flush=True)
    input()
    await store.database.migrate()
    for number in range(15):
        await store.clicks.add([click(f"{name}-{number}")])
        await save(store, request(name, number))
    await store.database.close()

asyncio.run(main(*sys.argv[1:]))
"""


def test_the_known_schema_is_the_newest_migration():
    assert ScriptDirectory(str(database_module._MIGRATIONS)).get_current_head() == SCHEMA


async def test_the_migrations_make_the_tables_that_the_code_describes(store):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": "hitl_slack_version"})
        return compare_metadata(context, metadata)

    async with store.database.transaction() as connection:
        assert await connection.run_sync(differences) == []


async def test_engines_that_start_together_migrate_once(database_url, open_store):
    stores = await asyncio.gather(*(open_store(database_url) for _ in range(8)))
    assert len(await stores[0].database.rows(text("SELECT * FROM hitl_slack_lease"))) == 1


async def test_processes_that_start_together_share_the_database(database_url, open_store):
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE, "cwd": Path(__file__).parents[2]}
    replicas = [
        await asyncio.create_subprocess_exec(sys.executable, "-c", REPLICA, database_url, name, **pipes)
        for name in "abc"
    ]
    for replica in replicas:
        await replica.stdout.readline()
    await asyncio.gather(*(replica.communicate(b"\n") for replica in replicas))

    assert [replica.returncode for replica in replicas] == [0, 0, 0]
    store = await open_store(database_url)
    assert len(await store.clicks.pending()) == len(await store.requests.open()) == 45


async def test_a_new_file_that_another_process_is_writing_is_waited_for(tmp_path, open_store, monkeypatch):
    file, is_locked = tmp_path / "new.db", database_module._is_locked
    with closing(sqlite3.connect(file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        # The other lets go only once the store has run into its lock.
        monkeypatch.setattr(database_module, "_is_locked", lambda error: other.rollback() or is_locked(error))
        store = await open_store(f"sqlite:///{file}")
    assert await store.database.rows(text("PRAGMA journal_mode")) == [("wal",)]


async def test_another_programs_tables_are_left_alone(database_url, open_store):
    names = [name.removeprefix("hitl_slack_") for name in metadata.tables] + ["alembic_version"]
    database = Database.at(database_url)
    for name in names:
        await database.write(text(f"CREATE TABLE {name} AS SELECT 'theirs' AS version_num"))
        await database.write(text(f"CREATE INDEX ix_{name}_thread ON {name} (version_num)"))
    await database.close()

    store = await open_store(database_url)
    await save(store, request())
    await store.prune(10**10, 10**10, store.database.transaction)
    for name in names:
        assert await store.database.rows(text(f"SELECT * FROM {name}")) == [("theirs",)]


async def test_a_newer_schema_is_refused(store):
    await store.database.write(text("UPDATE hitl_slack_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match=r"a newer release wrote it \(schema 9999\); run that release"):
        await store.database.migrate()


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("sqlite:///{folder}/missing/bot.db", "there is no folder .*missing; create it"),
        ("sqlite:///{folder}", "is a folder"),
        ("sqlite:///{folder}/notes.txt", "not a database"),
        ("sqlite:///:memory:", "name a file"),
        ("postgresql://bot:secret@127.0.0.1:port/bot", "the URL is malformed"),
        ("postgresql://bot:sec@ret@127.0.0.1/bot", "percent-encode any password"),
        ("postgresql:///bot?host=127.0.0.1:port&host=127.0.0.1", "hosts and ports"),
    ],
)
async def test_an_unusable_url_is_explained(url, says, tmp_path, open_store):
    (tmp_path / "notes.txt").write_text("Not a database. " * 100)
    with pytest.raises(StoreError, match=says):
        await open_store(url.format(folder=tmp_path))


async def test_a_full_disk_stores_nothing_and_then_recovers(sqlite_url, open_store):
    store = await open_store(sqlite_url)
    large = click("large", answer=Answer(options=("Approve",), values={"note": "private " * 10_000}))
    await store.database.rows(text("PRAGMA max_page_count = 1"))
    with pytest.raises(StoreError, match=r"^database or disk is full$"):
        await store.clicks.add([click("small"), large])
    with pytest.raises(StoreError, match="disk is full"):
        await save(store, request("small"), request("large", proposal=large.answer))
    assert (await store.clicks.pending(), await store.requests.open()) == ([], {})

    await store.database.rows(text("PRAGMA max_page_count = 10000"))
    await store.clicks.add([large])
    assert await store.clicks.first("key") == large


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_postgres_goes_away_and_comes_back(mode, postgres, postgres_url, open_store):
    store = await open_store(postgres_url)
    await asyncio.gather(*(store.clicks.add([click(str(number))]) for number in range(6)))
    postgres.stop(mode)
    for work in (store.clicks.add([click("lost")]), save(store, request()), store.database.migrate()):
        with pytest.raises(StoreError):
            await work
    postgres.start()
    assert [len(each) for each in await asyncio.gather(*(store.clicks.pending() for _ in range(6)))] == [6] * 6


async def test_a_restart_between_calls_costs_at_most_one_of_them(postgres, postgres_url, open_store):
    store = await open_store(postgres_url)
    await asyncio.gather(*(store.facts() for _ in range(6)))
    postgres.stop()
    postgres.start()
    await asyncio.gather(store.facts(), return_exceptions=True)
    assert await asyncio.gather(*(store.facts() for _ in range(6))) == [{}] * 6


async def test_postgres_refusals_are_store_errors(postgres, postgres_url, open_store):
    with pytest.raises(StoreError, match='database "missing" does not exist'):
        await open_store(postgres.url("missing"))
    with pytest.raises(StoreError, match="sslmode"):
        await open_store(f"{postgres_url}?sslmode=always")
    store = await open_store(postgres_url.replace("postgresql:", "postgres:") + "?sslmode=disable")
    assert await store.database.schema() == SCHEMA
