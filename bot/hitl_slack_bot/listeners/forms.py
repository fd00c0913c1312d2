"""Opening, searching and submitting forms, from stored data alone."""

import asyncio
from typing import Any

from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.listeners.desk import Desk, Payload
from hitl_slack_bot.service import notes
from hitl_slack_bot.service.work import about
from hitl_slack_bot.slack import form
from hitl_slack_bot.slack.actions import FormState, Verb, detail_of, place_of
from hitl_slack_bot.slack.blocks import Block
from hitl_slack_bot.slack.note import note_view
from hitl_slack_bot.store.database import StoreError


class Forms:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._bot = desk.bot

    async def open(self, payload: Payload) -> None:
        self._desk.soon("form", payload, self._open)

    async def _open(self, payload: Payload) -> Note | None:
        action, user = payload["actions"][0], payload["user"]["id"]
        if (request := await self._bot.store.requests.get(action["value"])) is None:
            return notes.UNKNOWN
        about(request.attempt.path)
        state = FormState(key=request.key, chosen=int(d) if (d := detail_of(action)) else None, place=place_of(payload))
        if request.outcome or self._bot.card(request).link_only:
            return await self._obstacle(request, user, state.place)
        # The form never waits for the check, which is made again when the answer is sent.
        check = asyncio.create_task(self._refusal(request, state, user))
        try:
            view_id = await self._desk.open_when_ready(payload, self._form(request, state, user))
            if note := await check:
                await self._bot.slack.insist("views.update", view_id=view_id, view=note_view(note))
            return None
        finally:
            check.cancel()

    async def _form(self, request: Request, state: FormState, user: str) -> Block:
        if note := await self._obstacle(request, user, state.place):
            return note_view(note)
        more = {"callback_id": Verb.FORM.value, "private_metadata": state.model_dump_json()}
        return await asyncio.to_thread(
            form.form_view, request.question, chosen=state.chosen, withheld=request.withheld, **more
        )

    async def _refusal(self, request: Request, state: FormState, user: str) -> Note | None:
        # With the choice still to make, the person may yet reject.
        return await self._desk.refusal(request, user, rejecting=request.question.is_approval and state.chosen != 0)

    async def _obstacle(self, request: Request, user: str, place: Place) -> Note | None:
        if not await self._bot.channels.shows(request, user, place):
            return notes.NOT_VISIBLE
        card = self._bot.card(request)
        if request.outcome:
            return notes.concerning(notes.too_late(card, user), card)
        return notes.concerning(notes.LINK_ONLY, card) if card.link_only else None

    async def submit(self, payload: Payload) -> dict[str, Any] | None:
        view = payload["view"]
        state = FormState.model_validate_json(view["private_metadata"])
        try:
            request = await self._bot.store.requests.get(state.key)
        except StoreError:
            return not_stored()
        if request is None or self._bot.card(request).link_only:
            return {"response_action": "update", "view": note_view(notes.LINK_ONLY if request else notes.UNKNOWN)}
        read = await asyncio.to_thread(
            form.read_form,
            request.question,
            chosen=state.chosen,
            withheld=request.withheld,
            state=view["state"]["values"],
        )
        if isinstance(read, form.FormErrors):
            return {"response_action": "errors", "errors": read.by_block}
        click = self._desk.new_click(payload, state.key, state.place, answer=read)
        return None if await self._desk.store(click) else not_stored()

    async def suggest(self, payload: Payload) -> dict[str, Any]:
        state = FormState.model_validate_json(payload["view"]["private_metadata"])
        request = await self._bot.store.requests.get(state.key)
        in_form = state.place.but(view_id=payload["view"]["id"])
        if request is None or await self._obstacle(request, payload["user"]["id"], in_form):
            return {"options": []}
        ids = {"block_id": payload["block_id"], "action_id": payload["action_id"]}
        found = await asyncio.to_thread(
            form.suggest, request.question, query=payload["value"], withheld=request.withheld, **ids
        )
        return {"options": found}


def not_stored() -> dict[str, Any]:
    """On top of the form, so that closing it brings back what was typed."""
    return {"response_action": "push", "view": note_view(notes.NOT_STORED)}
