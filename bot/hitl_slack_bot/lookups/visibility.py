"""Who can read which channel."""

from collections.abc import Iterable
from dataclasses import dataclass

from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.core.policy import Person
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.slack.directory import Channel, Directory
from hitl_slack_bot.store.messages import Messages


@dataclass
class Visibility:
    directory: Directory
    messages: Messages

    async def shows(self, request: Request, user: str, place: Place) -> bool:
        """Whether this person can read the request's card now. Home, a list or a form may be days old."""
        if (head := await self.messages.get(request.thread)) is None:
            return False
        return await self.can_read(head.ref.channel_id if head.ref else head.message.target, user, place)

    async def can_read(self, channel: str, user: str, place: Place) -> bool:
        # Slack lets only those who can read a message press its buttons.
        if place.view_id is None and place.channel == channel:
            return True
        person = await self.directory.person(user)
        return person.active and bool(await self.visible_to(person, {channel}, Urgency.DECISION))

    async def visible_to(self, person: Person, wanted: set[str], urgency: Urgency = Urgency.BACKLOG) -> set[str]:
        """Those of these channel ids and targets that this person can read."""
        visible = {person.id}
        if person.member:
            public = [each for each in (await self.directory.channels_of(None)).values() if each.public]
            visible |= {person.email or person.id, *_names(public)}
        # Slack allows few of these calls, so one is made only when it can matter.
        if wanted - visible:
            visible |= _names((await self.directory.channels_of(person.id, urgency)).values())
        return wanted & visible


def _names(channels: Iterable[Channel]) -> set[str]:
    return {name for each in channels for name in (each.id, each.name) if name}
