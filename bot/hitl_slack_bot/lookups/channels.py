"""From a route's or a notifier's `channel` to a channel id."""

from async_lru import alru_cache

from hitl_slack.names import is_email, is_user_id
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

    async def are_same(self, one: str, other: str) -> bool:
        try:
            return one == other or await self.resolve(one) == await self.resolve(other)
        except SlackRefused:
            return False
