"""The bot's own port: health, readiness and metrics, and Slack's requests in HTTP mode."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.memo import Memo
from hitl_slack_bot.service.bot import Bot
from hitl_slack_bot.service.work import OUTAGES
from hitl_slack_bot.slack.api import SlackUnsure

_CHECK_WITHIN = 3
# The port takes no login, so a stream of probes must not become a stream of calls to Slack and Airflow.
_CHECK_LASTS = 2


class _Endpoints:
    def __init__(self, bot: Bot, app: AsyncApp, socket: AsyncSocketModeHandler | None) -> None:
        self._bot = bot
        self._app = app
        self._socket = socket
        self._reachable: Memo[None, dict[str, bool]] = Memo(self._check, _CHECK_LASTS)

    async def health(self, _: web.Request) -> web.Response:
        stuck = self._bot.vitals.stuck_loops()
        return web.json_response({"stuck": stuck}, status=503 if stuck else 200)

    async def ready(self, _: web.Request) -> web.Response:
        reachable = await self._reachable(None)
        return web.json_response(reachable, status=200 if all(reachable.values()) else 503)

    async def metrics(self, _: web.Request) -> web.Response:
        bot, vitals = self._bot, self._bot.vitals
        # With the database down, the error counts matter most.
        with suppress(*OUTAGES):
            waiting, oldest = await bot.store.requests.backlog()
            vitals.waiting.set(waiting)
            vitals.oldest_wait.set(bot.now() - oldest if oldest else 0)
            vitals.backlog.set(await bot.store.messages.count_owed())
        return web.Response(body=generate_latest(vitals.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def slack_events(self, request: web.Request) -> web.Response:
        return await to_aiohttp_response(await self._app.async_dispatch(await to_bolt_request(request)))

    async def _check(self, _: None) -> dict[str, bool]:
        bot = self._bot
        checks = {
            "slack": self._slack(),
            "airflow": bot.airflow.check_upgrade(),
            "database": bot.store.lease.heartbeat(),
        }
        return dict(zip(checks, await asyncio.gather(*map(_passes, checks.values())), strict=True))

    async def _slack(self) -> None:
        if self._socket and not await self._socket.client.is_connected():
            raise SlackUnsure("the socket is closed")
        await self._bot.slack.call("auth.test")


async def _passes(check: Awaitable[object]) -> bool:
    try:
        await asyncio.wait_for(check, _CHECK_WITHIN)
    except (*OUTAGES, TimeoutError):
        return False
    return True


@asynccontextmanager
async def serve(
    bot: Bot, app: AsyncApp, socket: AsyncSocketModeHandler | None, host: str, port: int
) -> AsyncIterator[None]:
    endpoints = _Endpoints(bot, app, socket)
    server = web.Application()
    server.router.add_get("/healthz", endpoints.health)
    server.router.add_get("/readyz", endpoints.ready)
    server.router.add_get("/metrics", endpoints.metrics)
    if socket is None:
        server.router.add_post("/slack/events", endpoints.slack_events)
    runner = web.AppRunner(server, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise Problem(f"HITL_SLACK_PORT: cannot listen on {host}:{port} ({error.strerror}); pick another") from None
        yield
    finally:
        await runner.cleanup()
