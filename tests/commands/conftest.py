import pytest

from hitl_slack_demo.sandbox import Sandbox
from tests.commands.auditing import audit, keep  # noqa: F401
from tests.support.databases import (  # noqa: F401
    database_url,
    open_store,
    pgbouncer_url,
    pooler,
    postgres,
    postgres_url,
    sqlite_url,
    store,
)


@pytest.fixture
async def sandbox():
    async with Sandbox() as running:
        yield running
