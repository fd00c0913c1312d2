import pytest
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from hitl_slack_demo.sandbox import Sandbox


@pytest.fixture
async def sandbox():
    async with Sandbox() as running:
        yield running


@pytest.fixture
def slack(sandbox):
    return AsyncWebClient(sandbox.bot_token, base_url=sandbox.api_url, retry_handlers=[])


@pytest.fixture
def bolt(sandbox, slack):
    return AsyncApp(client=slack, signing_secret=sandbox.signing_secret)


@pytest.fixture
async def connected_bolt(sandbox, bolt):
    handler = AsyncSocketModeHandler(bolt, sandbox.app_token, ping_interval=0.2)
    await handler.connect_async()
    await sandbox.connected()
    yield bolt
    await handler.close_async()
