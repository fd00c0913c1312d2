"""The page's endpoints. Anyone who can use them can act as anyone, so they serve the page itself and nothing else."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from .. import forms
from ..client import Client, Deliver, NotAcknowledged
from ..model import Message, View
from ..validation.checks import Json
from ..workspace import Workspace
from .screen import screen_of

STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}
LOOPBACK = ("127.0.0.1", "localhost")


def add_page(app: web.Application, workspace: Workspace, deliver: Deliver) -> None:
    page = _Page(workspace, deliver)
    app.middlewares.append(_own_origin_only)
    app.router.add_get("/", _index)
    app.router.add_static("/static", STATIC)
    app.router.add_get("/page/screen", page.screen)
    app.router.add_post("/page/do", page.do)


@web.middleware
async def _own_origin_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site open in the same browser can reach loopback, directly or by pointing its own name there."""
    own = f"http://{request.host}"
    if request.host.partition(":")[0] not in LOOPBACK or request.headers.get("Origin", own) != own:
        raise web.HTTPForbidden(text="The sandbox answers only its own page, at 127.0.0.1 or localhost.")
    response = await handler(request)
    if not response.prepared:
        response.headers.update(HEADERS)
    return response


async def _index(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")


@dataclass
class _Page:
    workspace: Workspace
    deliver: Deliver

    def _client(self, person_id: str | None) -> Client:
        people = [person.id for person in self.workspace.people.values() if not person.bot]
        return Client(self.workspace, person_id if person_id in people else people[0], self.deliver)

    async def screen(self, request: web.Request) -> web.Response:
        if request.query.get("since") == str(self.workspace.version):
            return web.Response(status=204)
        client = self._client(request.query.get("person"))
        self.workspace.direct_channel(client.id)
        return web.json_response(screen_of(client, request.query.get("channel", ""), request.query.get("thread", "")))

    async def do(self, request: web.Request) -> web.Response:
        try:
            deed = await request.json()
            client = self._client(deed["person"])
            _enter_drafts(client, deed)
            result = await _DEEDS[deed["do"]](client, deed)
        except forms.Refused as refusal:
            return web.json_response({} if refusal.by_block else {"trouble": str(refusal)})
        except NotAcknowledged as failure:
            return web.json_response({"trouble": str(failure)})
        except (KeyError, TypeError, ValueError):
            return web.json_response({"trouble": "The sandbox did not understand that. Reload the page."}, status=400)
        return web.json_response({"options": result} if isinstance(result, list) else {})


def _enter_drafts(client: Client, deed: Json) -> None:
    if (view := client.modal) and view.id == deed.get("view"):
        for block in view.inputs:
            if block["block_id"] in deed.get("drafts", {}):
                client.enter(view, block, block["element"], deed["drafts"][block["block_id"]])


def _target(client: Client, deed: Json) -> tuple[Message | View, Json, Json]:
    source: Message | View | None
    if "view" in deed:
        source = next((view for view in (client.modal, client.home) if view and view.id == deed["view"]), None)
    else:
        private = (each for each in client.workspace.ephemerals[client.id] if each.ts == deed["ts"])
        source = client.workspace.channels[deed["channel"]].by_ts.get(deed["ts"]) or next(private, None)
    if source:
        for block, element in forms.elements_in(source.blocks):
            if (block["block_id"], element["action_id"]) == (deed["block"], deed["action"]):
                return source, block, element
    raise forms.Refused("That has just changed, so nothing was sent.")


_DEEDS: dict[str, Callable[[Client, Json], Awaitable[object]]] = {
    "act": lambda client, deed: client.act(*_target(client, deed), deed.get("value")),
    "search": lambda client, deed: client.suggestions(*_target(client, deed), deed["value"]),
    "submit": lambda client, deed: client.send_form(),
    "close": lambda client, deed: client.close_modal(everything=deed["everything"]),
    "command": lambda client, deed: client.command(deed["line"], deed["channel"]),
    "visit": lambda client, deed: client.visit_app(deed["tab"]),
}
