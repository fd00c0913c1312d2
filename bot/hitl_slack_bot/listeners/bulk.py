"""One answer to all the indexes of a mapped task. Each becomes an ordinary click."""

import asyncio
from contextlib import suppress
from typing import Any
from uuid import uuid4

from hitl_slack_bot.core.click import Batch
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.listeners.desk import Desk, Payload
from hitl_slack_bot.listeners.forms import not_stored
from hitl_slack_bot.service import notes
from hitl_slack_bot.slack import group
from hitl_slack_bot.slack.actions import detail_of, place_of
from hitl_slack_bot.slack.note import note_view

_LISTED = 10
# The confirmation must open within the 3 s of its trigger.
_CHECK_WITHIN = 1


class Bulk:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._bot = desk.bot

    async def offer(self, payload: Payload) -> None:
        self._desk.soon("answer all", payload, self._offer)

    async def _offer(self, payload: Payload) -> Note | None:
        action, store = payload["actions"][0], self._bot.store
        option, _, shape = detail_of(action).partition(":")
        keys = await store.requests.alike(action["value"], shape)
        cards = [self._bot.card(request) for request in await store.requests.get_all(keys[:_LISTED])]
        if not cards:
            return notes.NOTHING_LEFT
        first, user = cards[0].request, payload["user"]["id"]
        label = first.question.options[int(option)]
        if await store.requests.share_terms(action["value"]):
            check = self._desk.refusal(first, user, rejecting=first.question.is_rejected_by((label,)))
            with suppress(TimeoutError):
                if note := await asyncio.wait_for(check, _CHECK_WITHIN):
                    return note
        batch = Batch(
            id=uuid4().hex,
            user=user,
            option=int(option),
            label=label,
            keys=tuple(keys),
            place=place_of(payload),
            link=group.group_link(cards[0]),
        )
        await store.clicks.offer_batch(batch, self._bot.now())
        await self._desk.open_view(payload, group.confirmation(batch, cards))
        return None

    async def confirm(self, payload: Payload) -> dict[str, Any] | None:
        confirmed = False

        async def write() -> None:
            nonlocal confirmed
            batch_id, user = payload["view"]["private_metadata"], payload["user"]["id"]
            confirmed = await self._bot.store.clicks.confirm_batch(batch_id, user, self._bot.now())

        if not await self._desk.stored(write):
            return not_stored()
        return None if confirmed else {"response_action": "update", "view": note_view(notes.BATCH_USED)}
