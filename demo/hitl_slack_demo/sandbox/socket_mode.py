"""Slack's end of Socket Mode."""

import asyncio
import json
import random

from aiohttp import WSMsgType, web

from .client import NotAcknowledged
from .validation.checks import Json
from .workspace import Workspace

MOST_CONNECTIONS = 10


class SocketMode:
    def __init__(self, workspace: Workspace) -> None:
        self.connections: list[web.WebSocketResponse] = []
        self.opened = 0
        self._workspace = workspace
        self._silent: set[web.WebSocketResponse] = set()
        self._awaited: dict[str, asyncio.Future[Json | None]] = {}
        self._random = random.Random(0)

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        if (ticket := request.query.get("ticket", "")) not in self._workspace.socket_tickets:
            raise web.HTTPUnauthorized(text="Get a new address from apps.connections.open.")
        self._workspace.socket_tickets.remove(ticket)
        socket = web.WebSocketResponse(autoping=False, compress=False, timeout=1)
        await socket.prepare(request)
        if len(self.connections) == MOST_CONNECTIONS:
            await socket.send_json({"type": "disconnect", "reason": "too_many_websockets"})
            await socket.close()
            return socket
        self.connections.append(socket)
        self.opened += 1
        try:
            hello = {"num_connections": len(self.connections), "connection_info": {"app_id": self._workspace.app.id}}
            await socket.send_json({"type": "hello", **hello})
            self._workspace.changed()
            await self._listen(socket)
        finally:
            self.connections.remove(socket)
            self._silent.discard(socket)
            self._workspace.changed()
        return socket

    async def _listen(self, socket: web.WebSocketResponse) -> None:
        async for frame in socket:
            if socket in self._silent:
                continue
            if frame.type is WSMsgType.PING:
                await socket.pong(frame.data)
            elif frame.type is WSMsgType.TEXT:
                ack = json.loads(frame.data)
                if (awaited := self._awaited.get(ack.get("envelope_id"))) and not awaited.done():
                    awaited.set_result(ack.get("payload"))

    async def deliver(self, kind: str, payload: Json) -> Json | None:
        if not self.connections:
            raise NotAcknowledged("The app is not connected.")
        socket, id = self._random.choice(self.connections), self._workspace.new_id("envelope-")
        envelope = {
            "envelope_id": id,
            "type": kind,
            "payload": payload,
            "accepts_response_payload": kind != "events_api",
        }
        self._awaited[id] = asyncio.get_running_loop().create_future()
        try:
            if socket not in self._silent:
                await socket.send_json(envelope)
            return await self._awaited[id]
        except ConnectionError:
            raise NotAcknowledged("The app's connection closed.") from None
        finally:
            del self._awaited[id]

    async def request_reconnect(self) -> None:
        """Ask every connection to reconnect, as Slack does every few hours."""
        for socket in set(self.connections) - self._silent:
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    def go_silent(self, nth: int | None = None) -> None:
        """Leave one connection, or all present ones, open but dead: no pongs, and the clicks sent there are lost."""
        self._silent.update(self.connections if nth is None else [self.connections[nth]])

    async def close(self) -> None:
        await asyncio.gather(*(socket.close() for socket in self.connections))
