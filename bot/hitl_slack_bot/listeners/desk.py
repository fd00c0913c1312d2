"""Takes clicks on any replica: stored first, then acknowledged."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any
from uuid import uuid4

import structlog

from hitl_slack_bot.core.click import Click, Place, audit_record
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.service import inbox, notes
from hitl_slack_bot.service.bot import Bot
from hitl_slack_bot.service.work import OUTAGES, Workers
from hitl_slack_bot.slack.actions import Verb, detail_of, place_of
from hitl_slack_bot.slack.api import SlackRefused
from hitl_slack_bot.slack.blocks import NO_UNFURL, Block, modal, section
from hitl_slack_bot.slack.note import note_message, note_view
from hitl_slack_bot.store.database import StoreError

log = structlog.get_logger()

Payload = dict[str, Any]

# Slack waits 3 s for an acknowledgement.
_STORE_WITHIN = 2.5
# A trigger lasts 3 s. What takes longer than this is put into a modal that is already open.
_PATIENCE = 0.5


class NotStored(Exception):
    """The click goes unacknowledged, so Slack shows an error even if the bot's own note never arrives."""


class Desk:
    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self.workers = Workers(bot.vitals)

    async def click(self, payload: Payload) -> None:
        action = payload["actions"][0]
        verb, detail = action["action_id"].partition(":")[0], detail_of(action)
        meaning: dict[str, Any] = {"intent": "withdraw"}
        if verb == Verb.CHOOSE:
            meaning = {"option": detail}
        elif verb == Verb.ENDORSE:
            meaning = {"intent": "endorse", "proposal_id": detail}
        click = self.new_click(payload, action["value"], place_of(payload), **meaning)
        if not await self.store(click):
            self.workers.start("click", lambda: self.tell(click.user, click.place, notes.NOT_STORED))
            raise NotStored

    def new_click(self, payload: Payload, key: str, place: Place, **meaning: Any) -> Click:
        return Click(id=uuid4().hex, key=key, user=payload["user"]["id"], at=self.bot.now(), place=place, **meaning)

    async def store(self, click: Click) -> bool:
        """Whether the click is safe. If not, the caller tells the person."""
        if not await self.stored(lambda: self.bot.store.clicks.add([click])):
            return False
        if click.place.surface != "card":
            self.workers.start("list", lambda: inbox.show(self.bot, click.user, click.place))
        return True

    async def stored(self, write: Callable[[], Coroutine[Any, Any, object]]) -> bool:
        try:
            async with asyncio.timeout(_STORE_WITHIN):
                await write()
        except (StoreError, TimeoutError) as error:
            self.bot.vitals.errors.labels("click").inc()
            log.error("a click could not be stored", error=str(error) or "the database is too slow")
            return False
        self.bot.clicked.set()
        return True

    async def refusal(self, request: Request, user: str, *, rejecting: bool) -> Note | None:
        """A refusal before anything is filled in. In doubt there is none: the answer is checked when it is sent."""
        bot = self.bot
        try:
            standing = await bot.access.standing(request.terms, user)
            if (note := standing.refusal(rejecting=rejecting)) is None:
                return None
            async with bot.store.database.transaction() as connection:
                record = audit_record(request, "refused", bot.now(), reason=note.text, **standing.audited())
                await bot.store.audit.add(connection, record)
        except OUTAGES:
            return None
        return notes.concerning(note, bot.card(request))

    def soon(self, name: str, payload: Payload, work: Callable[[Payload], Coroutine[Any, Any, Note | None]]) -> None:
        """Does the work after the acknowledgement. The person is told its note, or that it failed."""

        async def run() -> None:
            note: Note | None = notes.TRY_AGAIN
            with self.workers.guarded(name):
                note = await work(payload)
            if note:
                await self.tell(payload["user"]["id"], place_of(payload), note)

        self.workers.start(name, run)

    async def open_view(self, payload: Payload, view: Block) -> str:
        method = "views.push" if payload.get("view", {}).get("type") == "modal" else "views.open"
        return str((await self.bot.slack.call(method, trigger_id=payload["trigger_id"], view=view))["view"]["id"])

    async def open_when_ready(self, payload: Payload, drawing: Coroutine[Any, Any, Block]) -> str:
        view = asyncio.create_task(drawing)
        try:
            await asyncio.wait([view], timeout=_PATIENCE)
            if view.done():
                return await self.open_view(payload, view.result())
            view_id = await self.open_view(payload, modal("Approvals", [section("Loading…")]))
            await asyncio.wait([view])
            shown = note_view(notes.TRY_AGAIN) if view.exception() else view.result()
            await self.bot.slack.insist("views.update", view_id=view_id, view=shown)
            view.result()
            return view_id
        finally:
            view.cancel()

    async def tell(self, user: str, place: Place, note: Note) -> None:
        """Straight to Slack, not through the store: this must work when the database does not."""
        slack, content = self.bot.slack, note_message(note)
        if place.channel:
            try:
                await slack.insist(
                    "chat.postEphemeral", channel=place.channel, thread_ts=place.thread_ts, user=user, **content
                )
                return
            except SlackRefused as error:
                log.info("a private message goes as a direct one", error=error.code)
        await slack.insist(
            "chat.postMessage", channel=await self.bot.directory.direct_channel(user), **content, **NO_UNFURL
        )
