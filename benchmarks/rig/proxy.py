"""Stands in front of Airflow: delays each call, and records it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from hitl_slack.protocol import DECISION_HEADER, PLUGIN_HEADER

_PASSED_ON = ("Authorization", "Content-Type", "Accept")


@dataclass
class Call:
    method: str
    url: URL
    began: float
    ended: float = math.inf


class Proxy:
    def __init__(self, airflow_url: str) -> None:
        self.delay = 0.0
        self.calls: list[Call] = []
        self._airflow_url = airflow_url

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        runner = web.ServerRunner(web.Server(self._forward, access_log=None), shutdown_timeout=5)
        # Airflow closes a connection that has been idle for 5 s.
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(keepalive_timeout=2)) as self._session:
            await runner.setup()
            try:
                await web.TCPSite(runner, "127.0.0.1", 0).start()
                self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
                yield
            finally:
                await runner.cleanup()

    def busy(self, since: float, until: float) -> float:
        """The seconds in which Airflow had at least one call in hand. The delay is no part of them."""
        total, covered = 0.0, since
        for call in self.calls:
            ended = min(call.ended, until)
            total += max(ended - max(call.began, covered), 0)
            covered = max(covered, ended)
        return total

    async def _forward(self, request: web.BaseRequest) -> web.Response:
        body = await request.read()
        if self.delay:
            await asyncio.sleep(self.delay)
        url = URL(self._airflow_url + request.raw_path, encoded=True)
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        self.calls.append(call := Call(request.method, url, time.time()))
        try:
            async with self._session.request(request.method, url, data=body or None, headers=headers) as reply:
                marks = {
                    name: reply.headers[name] for name in (PLUGIN_HEADER, DECISION_HEADER) if name in reply.headers
                }
                body = await reply.read()
                return web.Response(body=body, status=reply.status, content_type=reply.content_type, headers=marks)
        finally:
            call.ended = time.time()
