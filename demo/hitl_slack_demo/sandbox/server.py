"""Puts a workspace on loopback, where an unmodified Slack SDK can reach it."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Self

import aiohttp
from aiohttp import web

from .default import default_workspace
from .driver import Driver
from .http_mode import post_signed
from .page import add_page
from .socket_mode import SocketMode
from .traffic import ReplyDropped
from .validation.checks import Json
from .workspace import Reply, Workspace

LARGEST_REQUEST = 8 * 2**20
# Slack ignores a JSON body sent to these.
FORM_ONLY = ("users.", "conversations.info", "conversations.list", "conversations.replies")


class Sandbox:
    """Serves inside `async with`. Interactions go to `request_url` if it is set, and otherwise over Socket Mode."""

    def __init__(self, workspace: Workspace | None = None, *, port: int = 0, request_url: str | None = None) -> None:
        self.workspace = workspace or default_workspace()
        self.port = port
        self.request_url = request_url
        self.sockets = SocketMode(self.workspace)
        self.bot_token = self.workspace.app.bot_token
        self.other_bot_token = self.workspace.other_app.bot_token
        self.app_token = self.workspace.app_token
        self.signing_secret = self.workspace.signing_secret
        self.until = self.workspace.until
        self.messages = self.workspace.messages

    @property
    def page_url(self) -> str:
        return f"{self.workspace.base_url}/"

    @property
    def api_url(self) -> str:
        return f"{self.workspace.base_url}/api/"

    def person(self, person_id: str) -> Driver:
        return Driver(self.workspace, person_id, self.deliver)

    async def connected(self, count: int = 1, timeout: float = 30) -> None:
        await self.until(lambda: len(self.sockets.connections) >= count, timeout)

    async def deliver(self, kind: str, payload: Json) -> Json | None:
        if self.request_url:
            return await post_signed(self._session, self.request_url, self.signing_secret, kind, payload)
        return await self.sockets.deliver(kind, payload)

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=LARGEST_REQUEST)
        app.router.add_route("*", "/api/{method}", self._web_api)
        app.router.add_post("/actions/{key}", self._response_url)
        app.router.add_get("/link", self.sockets.serve)
        add_page(app, self.workspace, self.deliver)
        app.on_shutdown.append(lambda _: self.sockets.close())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        async with AsyncExitStack() as stack:
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", self.port, backlog=1024).start()
            self.port = runner.addresses[0][1]
            self.workspace.base_url = f"http://127.0.0.1:{self.port}"
            session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
            self._session = await stack.enter_async_context(session)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def _web_api(self, request: web.Request) -> web.Response:
        method, params = request.match_info["method"], dict[str, object](request.query)
        if request.content_type != "application/json":
            params |= await request.post()
        elif request.body_exists and not method.startswith(FORM_ONLY):
            params |= await _json_in(request)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or str(params.get("token", ""))
        return await self._reply(request, lambda: self.workspace.call(method, params, token))

    async def _response_url(self, request: web.Request) -> web.Response:
        body = await _json_in(request)
        return await self._reply(request, lambda: self.workspace.respond(request.path, body))

    async def _reply(self, request: web.Request, call: Callable[[], Reply]) -> web.Response:
        if self.workspace.delay:
            await asyncio.sleep(self.workspace.delay)
        try:
            status, headers, body = call()
        except ReplyDropped:
            if request.transport:
                request.transport.abort()
            return web.Response()
        return web.json_response(body, status=status, headers=headers)


async def _json_in(request: web.Request) -> Json:
    try:
        return {**await request.json()}
    except (TypeError, ValueError):
        raise web.HTTPOk(text='{"ok": false, "error": "invalid_json"}', content_type="application/json") from None
