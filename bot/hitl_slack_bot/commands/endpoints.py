"""The bot's own port: health, readiness and metrics, and Slack's requests in HTTP mode."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from aiohttp import web
from async_lru import alru_cache
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.slack.api import SlackApi, SlackUnsure
from hitl_slack_bot.sources.airflow import AirflowClient
from hitl_slack_bot.store.store import Store

_CHECK_WITHIN = 3
# The port takes no login, so a stream of probes must not become a stream of calls to Slack and Airflow.
_CACHE_CHECK_FOR = 2


@dataclass
class Endpoints:
    store: Store
    airflows: Sequence[AirflowClient]
    slack: SlackApi
    metrics: Metrics
    bolt: AsyncApp
    socket: AsyncSocketModeHandler | None

    def __post_init__(self) -> None:
        self._reachable = alru_cache(ttl=_CACHE_CHECK_FOR)(self._check)

    async def health(self, _: web.Request) -> web.Response:
        stuck = self.metrics.stuck_loops()
        return web.json_response({"stuck": stuck}, status=503 if stuck else 200)

    async def ready(self, _: web.Request) -> web.Response:
        reachable = await self._reachable()
        return web.json_response(reachable, status=200 if all(reachable.values()) else 503)

    async def scrape(self, _: web.Request) -> web.Response:
        metrics = self.metrics
        # Serve the other metrics even with the database down, which is when the error counts matter most.
        with suppress(Outage):
            for airflow in self.airflows:
                waiting, oldest = await self.store.requests.backlog(airflow.deployment)
                metrics.waiting.labels(airflow.routing.name).set(waiting)
                metrics.oldest_wait.labels(airflow.routing.name).set(time.time() - oldest if oldest else 0)
            metrics.backlog.set(await self.store.messages.count_queued())
        return web.Response(body=generate_latest(metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def slack_events(self, request: web.Request) -> web.Response:
        return await to_aiohttp_response(await self.bolt.async_dispatch(await to_bolt_request(request)))

    async def _check(self) -> dict[str, bool]:
        checks = {
            "slack": _passes(self._slack()),
            "airflow": self._any_airflow(),
            "database": _passes(self.store.lease.heartbeat()),
        }
        return dict(zip(checks, await asyncio.gather(*checks.values()), strict=True))

    async def _any_airflow(self) -> bool:
        """An unready replica gets no clicks in HTTP mode, so one deployment's outage must not make it so."""
        for check in asyncio.as_completed([_passes(airflow.check_upgrade()) for airflow in self.airflows]):
            if await check:
                return True
        return False

    async def _slack(self) -> None:
        if self.socket and not await self.socket.client.is_connected():
            raise SlackUnsure("the socket is closed")
        await self.slack.call("auth.test")


async def _passes(check: Awaitable[object]) -> bool:
    try:
        await asyncio.wait_for(check, _CHECK_WITHIN)
    except (Outage, TimeoutError):
        return False
    return True


@asynccontextmanager
async def serve(endpoints: Endpoints, host: str, port: int) -> AsyncIterator[None]:
    server = web.Application()
    server.router.add_get("/healthz", endpoints.health)
    server.router.add_get("/readyz", endpoints.ready)
    server.router.add_get("/metrics", endpoints.scrape)
    if endpoints.socket is None:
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
