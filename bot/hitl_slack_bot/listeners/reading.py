"""Home, `/approvals`, a mapped task's list, and `Show all`."""

import asyncio
from dataclasses import dataclass

from hitl_slack_bot.core import notes
from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.features.inbox import Inbox
from hitl_slack_bot.listeners.responder import Payload, Responder
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.lookups.visibility import Visibility
from hitl_slack_bot.runtime.workers import log_context
from hitl_slack_bot.slack.actions import detail_of, place_of
from hitl_slack_bot.slack.blocks import Block
from hitl_slack_bot.slack.card import whole_view
from hitl_slack_bot.slack.note import note_view
from hitl_slack_bot.store.archive import Archive
from hitl_slack_bot.store.requests import Requests


@dataclass
class Reading:
    requests: Requests
    archive: Archive
    inbox: Inbox
    access: Access
    visibility: Visibility
    cards: Cards
    responder: Responder

    async def open_home(self, payload: Payload) -> None:
        if payload["event"].get("tab") == "home":
            self.inbox.redraw(payload["event"]["user"], Place(surface="home"))

    async def open_inbox(self, payload: Payload) -> None:
        self.responder.workers.start(
            "list", lambda: self._open_list(payload, payload["user_id"], Place(surface="list"))
        )

    async def open_group(self, payload: Payload) -> None:
        place = place_of(payload).but(surface="list", group=payload["actions"][0]["value"])
        self.responder.after_ack("list", payload, lambda _: self._open_list(payload, payload["user"]["id"], place))

    async def change_page(self, payload: Payload) -> None:
        self.inbox.redraw(payload["user"]["id"], place_of(payload).but(page=int(detail_of(payload["actions"][0]))))

    async def show_all(self, payload: Payload) -> None:
        self.responder.after_ack("show all", payload, self._show_all)

    async def _open_list(self, payload: Payload, user: str, place: Place) -> None:
        await self.inbox.open(user, place, lambda view: self.responder.open_when_ready(payload, view))

    async def _show_all(self, payload: Payload) -> Note | None:
        key, channel = payload["actions"][0]["value"], None
        if (request := await self.requests.get(key)) is None:
            if (archived := await self.archive.get(key)) is None:
                return notes.UNKNOWN
            request, channel = archived
        log_context(request.attempt)
        whole = self._whole(request, channel, payload["user"]["id"], place_of(payload))
        await self.responder.open_when_ready(payload, whole)
        return None

    async def _whole(self, request: Request, archived_in: str | None, user: str, place: Place) -> Block:
        if not await self._can_read(request, archived_in, user, place):
            return note_view(notes.NOT_VISIBLE)
        if request.outcome:
            # Only open requests have their tags kept up to date.
            request = await self.access.with_current_tags(request)
        return await asyncio.to_thread(whole_view, self.cards.of(request))

    async def _can_read(self, request: Request, archived_in: str | None, user: str, place: Place) -> bool:
        """A pruned request's messages are gone from the store, so the archive says where its card is."""
        if archived_in is None:
            return await self.visibility.shows(request, user, place)
        return await self.visibility.can_read(archived_in, user, place)
