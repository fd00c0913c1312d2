"""The buttons that answer, agree or withdraw at once."""

from dataclasses import dataclass

from hitl_slack_bot.core import notes
from hitl_slack_bot.features.answering.receiver import ClickReceiver
from hitl_slack_bot.listeners.responder import Payload, Responder
from hitl_slack_bot.slack.actions import Verb, detail_of, draft_of, place_of


class NotStored(Exception):
    """The click goes unacknowledged, so Slack shows an error even if the bot's own note never arrives."""


@dataclass
class Buttons:
    receiver: ClickReceiver
    responder: Responder

    async def click(self, payload: Payload) -> None:
        action, user, place = payload["actions"][0], payload["user"]["id"], place_of(payload)
        meanings: dict[str, dict[str, str]] = {
            Verb.CHOOSE: {"option": detail_of(action)},
            Verb.ENDORSE: {"intent": "endorse", "proposal_id": detail_of(action)},
            Verb.WITHDRAW: {"intent": "withdraw"},
        }
        if not await self.receiver.receive(
            user, action["value"], place, draft=draft_of(action), **meanings[action["action_id"].partition(":")[0]]
        ):
            self.responder.workers.start("click", lambda: self.responder.tell(user, place, notes.NOT_STORED))
            raise NotStored
