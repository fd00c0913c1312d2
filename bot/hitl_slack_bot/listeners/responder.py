"""How a listener replies after its acknowledgement: with a modal, or a private note."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

import structlog

from hitl_slack_bot.core import notes
from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.slack.actions import place_of
from hitl_slack_bot.slack.api import SlackApi, SlackRefused
from hitl_slack_bot.slack.blocks import NO_UNFURL, Block, modal, section
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.slack.note import note_message, note_view

log = structlog.get_logger()

Payload = dict[str, Any]

# A trigger lasts 3 s. What takes longer than this is put into a modal that is already open.
_PATIENCE = 0.5


@dataclass
class Responder:
    slack: SlackApi
    directory: Directory
    workers: Workers

    def after_ack(self, name: str, payload: Payload, work: Callable[[Payload], Awaitable[Note | None]]) -> None:
        """The person is told the work's note, or that it failed."""

        async def run() -> None:
            note: Note | None = notes.TRY_AGAIN
            with self.workers.guarded(name):
                note = await work(payload)
            if note:
                await self.tell(payload["user"]["id"], place_of(payload), note)

        self.workers.start(name, run)

    async def open_view(self, payload: Payload, view: Block) -> str:
        method = "views.push" if payload.get("view", {}).get("type") == "modal" else "views.open"
        return str((await self.slack.call(method, trigger_id=payload["trigger_id"], view=view))["view"]["id"])

    async def open_when_ready(self, payload: Payload, drawing: Coroutine[Any, Any, Block]) -> str:
        view = asyncio.create_task(drawing)
        try:
            await asyncio.wait([view], timeout=_PATIENCE)
            if view.done():
                return await self.open_view(payload, view.result())
            view_id = await self.open_view(payload, modal("Approvals", [section("Loading…")]))
            await asyncio.wait([view])
            await self.replace_view(view_id, note_view(notes.TRY_AGAIN) if view.exception() else view.result())
            view.result()
            return view_id
        finally:
            view.cancel()

    async def replace_view(self, view_id: str, view: Block) -> None:
        await self.slack.call_with_retries("views.update", view_id=view_id, view=view)

    async def tell(self, user: str, place: Place, note: Note) -> None:
        """Straight to Slack, not through the store: this must work when the database does not."""
        call, content = self.slack.call_with_retries, note_message(note)
        if place.channel:
            try:
                await call("chat.postEphemeral", channel=place.channel, thread_ts=place.thread_ts, user=user, **content)
                return
            except SlackRefused as error:
                log.info("a private message goes as a direct one", error=error.code)
        await call("chat.postMessage", channel=await self.directory.direct_channel(user), **content, **NO_UNFURL)


def not_stored() -> dict[str, Any]:
    """Acknowledges a form with a note on top of it, so that closing the note brings back what was typed."""
    return {"response_action": "push", "view": note_view(notes.NOT_STORED)}
