"""From a route's or a notifier's `channel` to a channel id."""

from collections.abc import Iterable

from hitl_slack.names import is_email, is_user_id
from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.policy import Person
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.memo import Memo
from hitl_slack_bot.slack.api import SlackRefused
from hitl_slack_bot.slack.directory import Channel, Directory
from hitl_slack_bot.store.store import Store


class Channels:
    def __init__(self, directory: Directory, store: Store) -> None:
        self._directory = directory
        self._store = store
        self.resolve = Memo(self._resolve, 30)

    async def _resolve(self, target: str) -> str:
        if target.startswith("#"):
            return await self._named(target)
        if is_email(target):
            if (user := await self._directory.user_with_email(target)) is None:
                raise SlackRefused("users.lookupByEmail", "users_not_found")
            return await self._directory.direct_channel(user)
        return await self._directory.direct_channel(target) if is_user_id(target) else target

    async def _named(self, name: str) -> str:
        """A name's id is remembered, so that a route outlives the renaming of its channel."""
        fact = f"channel:{name}"
        remembered = (await self._store.facts()).get(fact)
        for channel in (await self._directory.channels_of(None)).values():
            if channel.name == name:
                if channel.id != remembered:
                    await self._store.remember(fact, channel.id)
                return channel.id
        if remembered is None:
            raise SlackRefused("users.conversations", "not_in_channel")
        return remembered

    async def are_same(self, one: str, other: str) -> bool:
        try:
            return one == other or await self.resolve(one) == await self.resolve(other)
        except SlackRefused:
            return False

    async def shows(self, request: Request, user: str, place: Place) -> bool:
        """Whether this person can read the request's card now. Home, a list or a form may be days old."""
        if (head := await self._store.messages.get(request.thread)) is None:
            return False
        channel = head.spot.channel_id if head.spot else head.message.target
        # Slack lets only those who can read a message press its buttons.
        if place.view_id is None and place.channel == channel:
            return True
        person = await self._directory.person(user)
        return person.active and bool(await self.visible_to(person, {channel}))

    async def visible_to(self, person: Person, wanted: set[str]) -> set[str]:
        """Those of these channel ids and targets that this person can read."""
        visible = {person.id}
        if person.member:
            public = [each for each in (await self._directory.channels_of(None)).values() if each.public]
            visible |= {person.email or person.id, *_names(public)}
        # Slack allows few of these calls, so one is made only when it can matter.
        if wanted - visible:
            visible |= _names((await self._directory.channels_of(person.id)).values())
        return wanted & visible


def _names(channels: Iterable[Channel]) -> set[str]:
    return {name for each in channels for name in (each.id, each.name) if name}
