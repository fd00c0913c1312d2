"""Home, `/approvals`, a mapped task's list, and `Show all`."""

import asyncio

from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.listeners.desk import Desk, Payload
from hitl_slack_bot.service import inbox, notes
from hitl_slack_bot.service.work import about
from hitl_slack_bot.slack.actions import detail_of, place_of
from hitl_slack_bot.slack.blocks import Block
from hitl_slack_bot.slack.card import whole_view
from hitl_slack_bot.slack.note import note_view


class Reading:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._bot = desk.bot

    async def open_home(self, payload: Payload) -> None:
        event = payload["event"]
        if event.get("tab") == "home":
            self._desk.workers.start("home", lambda: inbox.show(self._bot, event["user"], Place(surface="home")))

    async def open_inbox(self, payload: Payload) -> None:
        self._desk.workers.start("list", lambda: self._open_list(payload, payload["user_id"], Place(surface="list")))

    async def open_group(self, payload: Payload) -> None:
        place = place_of(payload).model_copy(update={"surface": "list", "group": payload["actions"][0]["value"]})
        self._desk.soon("list", payload, lambda _: self._open_list(payload, payload["user"]["id"], place))

    async def turn_page(self, payload: Payload) -> None:
        place = place_of(payload).model_copy(update={"page": int(detail_of(payload["actions"][0]))})
        self._desk.workers.start("list", lambda: inbox.show(self._bot, payload["user"]["id"], place))

    async def show_all(self, payload: Payload) -> None:
        self._desk.soon("show all", payload, self._show_all)

    async def _open_list(self, payload: Payload, user: str, place: Place) -> None:
        await self._desk.open_when_ready(payload, inbox.view(self._bot, user, place))

    async def _show_all(self, payload: Payload) -> Note | None:
        if (request := await self._bot.store.requests.get(payload["actions"][0]["value"])) is None:
            return notes.UNKNOWN
        about(request.attempt.path)
        await self._desk.open_when_ready(payload, self._whole(request, payload["user"]["id"], place_of(payload)))
        return None

    async def _whole(self, request: Request, user: str, place: Place) -> Block:
        if not await self._bot.channels.shows(request, user, place):
            return note_view(notes.NOT_VISIBLE)
        if request.outcome:
            # Only open requests have their tags kept up to date.
            request = await self._bot.with_current_tags(request)
        return await asyncio.to_thread(whole_view, self._bot.card(request))
