"""Fixtures for both databases. Import those that you need into a conftest.py; `database_url` runs a test on each."""

import os

import pytest

from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.store import Store
from tests.support import pgbouncer
from tests.support.postgres import MISSING, Postgres, binaries


@pytest.fixture(scope="session")
def postgres():
    if binaries() is None and not os.environ.get("CI"):
        pytest.skip(MISSING)
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    yield (url := postgres.new_database())
    postgres.start()
    postgres.drop(url)


@pytest.fixture
def pooler(postgres):
    if pgbouncer.binary() is None and not os.environ.get("CI"):
        pytest.skip(pgbouncer.MISSING)
    with pgbouncer.PgBouncer(postgres) as running:
        yield running


@pytest.fixture
def pgbouncer_url(postgres_url, pooler):
    return pooler.url(postgres_url)


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/hitl-slack.db"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
async def open_store():
    """Opens a store as a replica does, and closes it after the test."""
    opened = []

    async def open_at(url):
        opened.append(database := Database.at(url))
        await database.migrate()
        return Store(database)

    yield open_at
    for database in opened:
        await database.close()


@pytest.fixture
async def store(database_url, open_store):
    return await open_store(database_url)
