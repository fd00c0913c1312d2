"""`hitl-slack run`: one replica, from start to a clean stop."""

import asyncio
import os
import signal
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from functools import partial
from typing import TypeVar

import aiohttp
import structlog
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from hitl_slack_bot.app import App
from hitl_slack_bot.commands.endpoints import Endpoints, serve
from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.commands.socket_mode import socket_handler
from hitl_slack_bot.runtime.timing import Timing
from hitl_slack_bot.settings import Settings
from hitl_slack_bot.settings.sources import export_proxies
from hitl_slack_bot.slack.api import TIMEOUT, SlackApi, SlackBusy, SlackRefused, SlackUnsure
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowMisconfigured, AirflowUnavailable
from hitl_slack_bot.sources.deployment import Deployment
from hitl_slack_bot.sources.hitl.client import HitlClient
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.store import Store

log = structlog.get_logger()

T = TypeVar("T")

_FIRST_CHECK_WITHIN = 10


def run(settings: Settings) -> None:
    # Bolt reads these by itself, and would switch to OAuth mode for a client id meant for something else.
    for name in ("SLACK_BOT_TOKEN", "SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET"):
        os.environ.pop(name, None)
    export_proxies()
    asyncio.run(_until_stopped(settings))


async def _until_stopped(settings: Settings) -> None:
    replica = asyncio.create_task(_run(settings))
    for signum in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signum, lambda: replica.cancelling() or replica.cancel())
    try:
        await replica
    except asyncio.CancelledError:
        log.info("stopped")
    except AirflowMisconfigured as error:
        raise Problem(str(error)) from None


async def _run(settings: Settings) -> None:
    async with AsyncExitStack() as stack:
        app = await _build_app(settings, stack)
        stack.push_async_callback(app.stop)
        socket = await _open_socket(app.bolt, settings, stack) if settings.slack_app_token else None
        if settings.port is not None:
            endpoints = Endpoints(
                app.store, [each.client for each in app.deployments.values()], app.slack, app.metrics, app.bolt, socket
            )
            await stack.enter_async_context(serve(endpoints, settings.bind, settings.port))
        app.start()
        log.info(
            "connected", mode="socket" if socket else "http", answer_as=settings.routing.answer_as, port=settings.port
        )
        await asyncio.Future()


async def _build_app(settings: Settings, stack: AsyncExitStack) -> App:
    database = Database.at(settings.database_url)
    stack.push_async_callback(database.close)
    await database.migrate()
    deployments = {}
    for name, each in settings.airflows.items():
        client = AirflowClient(each.host, each.credentials, deployment=name, ca_file=each.ca_file)
        stack.push_async_callback(client.aclose)
        deployments[name] = Deployment(client, each.host, each.public_url)
    slack = await _slack_api("slack_bot_token", settings, stack)
    directory = await _explaining_failure("SLACK_BOT_TOKEN", Directory.of(slack))
    if len(deployments) == 1:
        await _check_airflow(deployments[""].client)
    timing = Timing(hold=settings.hold_seconds, keep_requests=settings.keep_requests, keep_audit=settings.keep_audit)
    signing_secret = None if settings.slack_app_token else partial(settings.current, "slack_signing_secret")
    return App(
        Store(database),
        deployments,
        slack,
        directory,
        settings.routing,
        signing_secret,
        timing,
        poll_routes=settings.poll_routes,
    )


async def _slack_api(token_field: str, settings: Settings, stack: AsyncExitStack) -> SlackApi:
    # The SDK applies its own timeout only to a session that it makes.
    session = await stack.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT)))
    return SlackApi.connect(partial(settings.current, token_field), settings.slack_api_url, session)


async def _check_airflow(airflow: AirflowClient) -> None:
    """Wrong settings stop a bot that has nothing else to serve. An outage does not: the two often start together."""
    try:
        async with asyncio.timeout(_FIRST_CHECK_WITHIN):
            await HitlClient(airflow).waiting(limit=1)
    except (AirflowUnavailable, TimeoutError) as error:
        log.warning("Airflow cannot be reached yet; the bot keeps trying", error=str(error))


async def _explaining_failure(setting: str, call: Awaitable[T]) -> T:
    try:
        return await call
    except SlackRefused as error:
        raise Problem(f"{setting}: Slack says {error.code}; copy the token again from the app's settings") from None
    except (SlackUnsure, SlackBusy) as error:
        raise Problem(f"SLACK_API_URL: {error}; check the address, the network and any proxy") from None


async def _open_socket(app: AsyncApp, settings: Settings, stack: AsyncExitStack) -> AsyncSocketModeHandler:
    handler = socket_handler(app, await _slack_api("slack_app_token", settings, stack))
    stack.push_async_callback(handler.close_async)
    # The socket's address is asked for here, because the SDK would retry a wrong token for ever.
    handler.client.wss_uri = await _explaining_failure("SLACK_APP_TOKEN", handler.client.issue_new_wss_url())
    await handler.connect_async()  # type: ignore[no-untyped-call]
    return handler
