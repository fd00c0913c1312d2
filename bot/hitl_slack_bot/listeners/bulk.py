"""`Approve all` and its confirmation."""

from dataclasses import dataclass
from typing import Any

from hitl_slack_bot.core import notes
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.features.answering.receiver import ClickReceiver
from hitl_slack_bot.features.bulk import BulkOffers
from hitl_slack_bot.listeners.responder import Payload, Responder, not_stored
from hitl_slack_bot.slack import reason
from hitl_slack_bot.slack.actions import detail_of, place_of
from hitl_slack_bot.slack.note import note_view


@dataclass
class Bulk:
    offers: BulkOffers
    receiver: ClickReceiver
    responder: Responder

    async def offer(self, payload: Payload) -> None:
        self.responder.after_ack("answer all", payload, self._offer)

    async def _offer(self, payload: Payload) -> Note | None:
        action = payload["actions"][0]
        option, _, shape = detail_of(action).partition(":")
        offer = await self.offers.offer(payload["user"]["id"], action["value"], shape, int(option), place_of(payload))
        if isinstance(offer, Note):
            return offer
        await self.responder.open_view(payload, offer)
        return None

    async def confirm(self, payload: Payload) -> dict[str, Any] | None:
        if (why := reason.reason_in(payload["view"])) == "":
            return reason.BLANK
        confirmed = await self.receiver.receive_batch(payload["user"]["id"], payload["view"]["private_metadata"], why)
        if confirmed is None:
            return not_stored()
        return None if confirmed else {"response_action": "update", "view": note_view(notes.BATCH_USED)}
