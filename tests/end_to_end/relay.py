"""Stands between a bot and its Airflow, to count answers and to lose or delay them. It also serves the fake."""

import asyncio
from contextlib import AsyncExitStack, nullcontext

import httpx
from aiohttp import web

_HOP = ("host", "connection", "content-length", "content-encoding", "transfer-encoding")


class Relay:
    def __init__(self, target, transport=None, turns=None):
        """Relays that share the lock `turns` pass on one PATCH at a time."""
        self._turns = turns or nullcontext()
        self.patches = []
        self.lose_replies = 0
        self.gate = asyncio.Event()
        """While it is clear, a PATCH waits on its way to Airflow."""
        self.gate.set()
        self._client = httpx.AsyncClient(base_url=target, transport=transport, trust_env=False, timeout=60)

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._pass_on)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        self._stack = AsyncExitStack()
        self._stack.push_async_callback(self._client.aclose)
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def _pass_on(self, request):
        body, answering = await request.read(), request.method == "PATCH"
        if answering:
            self.patches.append(await request.json())
            await self.gate.wait()
        try:
            async with self._turns if answering else nullcontext():
                reply = await self._client.request(
                    request.method, request.raw_path, content=body, headers=_end_to_end(request.headers)
                )
        except httpx.TransportError:
            return web.Response(status=502)
        if answering and self.lose_replies:
            self.lose_replies -= 1
            request.transport.abort()
        return web.Response(status=reply.status_code, body=reply.content, headers=_end_to_end(reply.headers))


def _end_to_end(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _HOP}
