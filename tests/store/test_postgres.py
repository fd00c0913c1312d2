"""PostgreSQL as people have it: behind PgBouncer, at the URL that they were given, and sometimes not replying."""

import asyncio
import signal

import pytest
from sqlalchemy import text

from hitl_slack_bot.settings import load_database_url
from hitl_slack_bot.store import postgres as postgres_module
from hitl_slack_bot.store.database import SCHEMA, StoreError
from tests.store.records import change, request, save

INSERT = text("INSERT INTO numbers VALUES (:number)")


@pytest.fixture(params=["postgres", "pgbouncer"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


async def test_replicas_migrate_and_work_through_a_pooler_in_transaction_mode(pgbouncer_url, open_store):
    stores = await asyncio.gather(*(open_store(pgbouncer_url) for _ in range(3)))

    async def work(store, number):
        await save(store, request("task", number))
        await change(store, store.remember, str(number), "seen")
        assert (await store.facts())[str(number)] == "seen"

    await asyncio.gather(*(work(stores[number % 3], number) for number in range(120)))
    await stores[0].database.check_writable()
    assert len(await stores[0].requests.open()) == 120


@pytest.mark.parametrize(
    ("scheme", "query"),
    [
        ("postgresql", "?channel_binding=prefer&connect_timeout=10&keepalives=1&gssencmode=disable"),
        ("postgresql+psycopg2", "?sslmode=disable"),
        ("postgresql+psycopg", ""),
        ("postgres+psycopg2", ""),
        ("postgresql+asyncpg", "?ssl=prefer&prepared_statement_cache_size=0"),
    ],
)
async def test_a_url_written_for_another_program_works(scheme, query, url, open_store):
    written = url.replace("postgresql", scheme, 1) + query
    store = await open_store(load_database_url({"HITL_SLACK_DATABASE_URL": written}))
    assert await store.database.schema() == SCHEMA


@pytest.mark.parametrize("query", ["sslmode=require", "ssl=require", "ssl=true"])
async def test_a_demand_for_tls_is_kept(query, postgres_url, open_store):
    with pytest.raises(StoreError, match="SSL was required"):
        await open_store(f"{postgres_url}?{query}")


async def test_options_reach_the_server_and_an_unknown_one_is_named(postgres, postgres_url, open_store):
    postgres.sql("CREATE SCHEMA approvals", postgres_url)
    await open_store(f"{postgres_url}?options=-c%20search_path%3Dapprovals")
    assert postgres.sql("SELECT version_num FROM approvals.hitl_slack_version", postgres_url) == SCHEMA
    with pytest.raises(StoreError, match='invalid connection option "search_path"'):
        await open_store(f"{postgres_url}?search_path=approvals")


async def test_rows_written_together_are_stored_together_or_not_at_all(url, open_store):
    database = (await open_store(url)).database
    await database.write(text("CREATE TABLE numbers (number integer PRIMARY KEY)"))
    with pytest.raises(StoreError, match="duplicate key"):
        await database.write(INSERT, [{"number": number} for number in (*range(500), 0)])
    assert await database.rows(text("SELECT * FROM numbers")) == []
    assert await database.write(INSERT, [{"number": 1}, {"number": 2}]) == 2


@pytest.mark.parametrize("work", ["read", "write many", "commit"])
async def test_a_frozen_server_is_given_up_on_and_used_again_when_it_wakes(
    work, pooler, pgbouncer_url, open_store, monkeypatch
):
    store = await open_store(pgbouncer_url)
    await store.database.write(text("CREATE TABLE numbers (number integer)"))
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="did not reply"):
        try:
            if work == "commit":
                async with store.database.transaction():
                    patch.setattr(postgres_module, "REPLY_TIMEOUT", 0.2)
                    pooler.process.send_signal(signal.SIGSTOP)
            else:
                patch.setattr(postgres_module, "REPLY_TIMEOUT", 0.2)
                pooler.process.send_signal(signal.SIGSTOP)
                await (store.facts() if work == "read" else store.database.write(INSERT, [{"number": 1}] * 2))
        finally:
            pooler.process.send_signal(signal.SIGCONT)
    assert await store.facts() == {}


async def test_connecting_to_a_frozen_server_is_given_up_on(pooler, pgbouncer_url, open_store):
    pooler.process.send_signal(signal.SIGSTOP)
    with pytest.raises(StoreError, match="timeout expired"):
        await open_store(f"{pgbouncer_url}?connect_timeout=2")


async def test_a_cancelled_statement_does_not_stay_on_the_server(postgres, postgres_url, url, open_store):
    store = await open_store(url)

    async def until_sleeping(count):
        sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        async with asyncio.timeout(30):
            while await asyncio.to_thread(postgres.sql, sleeping) != str(count):
                pass

    statement = asyncio.create_task(store.database.rows(text("SELECT pg_sleep(300)")))
    await until_sleeping(1)
    statement.cancel()
    with pytest.raises(asyncio.CancelledError):
        await statement
    await until_sleeping(0)
    assert await store.facts() == {}
