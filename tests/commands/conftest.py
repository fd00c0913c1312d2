import pytest

from hitl_slack_demo.sandbox import Sandbox
from tests.support.databases import database_url, open_store, postgres, postgres_url, sqlite_url, store  # noqa: F401


@pytest.fixture
async def sandbox():
    async with Sandbox() as running:
        yield running
