"""From a route's or a notifier's `channel` to a channel id."""

from async_lru import alru_cache

from hitl_slack.names import is_email, is_user_id
from hitl_slack_bot.core.placement import Move
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.slack.api import SlackRefused
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.store.store import Store


class Channels:
    def __init__(self, directory: Directory, store: Store, transactions: Transactions) -> None:
        self._transactions = transactions
        self._directory = directory
        self._store = store
        self.resolve = alru_cache(4_096, ttl=30)(self._resolve)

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
                    await self._transactions.remember(fact, channel.id)
                return channel.id
        if remembered is None:
            raise SlackRefused("users.conversations", "not_in_channel")
        return remembered

    async def compare(self, current: str, wanted: str) -> Move:
        if current == wanted:
            return Move.NONE
        old, new = await self._id(current), await self._id(wanted)
        if new is None or new == old:
            return Move.NONE if new else Move.UNKNOWN
        joined = await self._directory.channels_of(None)
        if new not in joined and not new.startswith("D"):
            return Move.UNKNOWN
        if not (new in joined and joined[new].public):
            return Move.TO_PRIVATE
        # A name that stands for no channel has shown the card to nobody.
        return Move.BETWEEN_PUBLIC if old is None or (old in joined and joined[old].public) else Move.TO_PUBLIC

    async def _id(self, target: str) -> str | None:
        try:
            return await self.resolve(target)
        except SlackRefused:
            return None
