"""Tells this bot's cards from those of a bot that shares its Slack app but serves another Airflow."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.snapshot import Attempt
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.slack.actions import Tag
from hitl_slack_bot.sources.source import Source
from hitl_slack_bot.store.store import Store

_OWNER = "owner"
_MOST_TRIED = 20


@dataclass
class Ownership:
    """A database has a random name, which its cards carry. When it is lost, the new database adopts the old name if
    the Airflow at the same address has the request of one of those cards. The address alone proves nothing: many
    Airflows are at localhost.
    """

    store: Store
    transactions: Transactions
    source: Source
    address: str
    names: tuple[str, ...] = ()
    """This database's own name, then those that it has adopted."""

    async def load(self) -> None:
        self.names = tuple((await self.store.facts()).get(_OWNER, "").split())
        if not self.names:
            await self._adopt(self._prefix + uuid4().hex[:12])

    @property
    def _prefix(self) -> str:
        return fingerprint(self.address)[:8]

    async def own(self, tags: Sequence[Tag]) -> set[Tag]:
        """The tags that belong to this bot. Adopts an earlier database's name where a tag proves it."""
        has_asked = self.source.has_asked
        for name in sorted({tag.owner for tag in tags if tag.owner and self.may_be_own(tag)}):
            if name not in self.names and await self._any_asked([tag.attempt for tag in tags if tag.owner == name]):
                await self._adopt(name)
        return {tag for tag in tags if tag.owner in self.names or (not tag.owner and await has_asked(tag.attempt))}

    async def _any_asked(self, attempts: Sequence[Attempt]) -> bool:
        """One deployment's word is enough, so one that is down matters only if no other can give it."""

        async def by(deployment: str) -> bool:
            for attempt in [each for each in attempts if each.deployment == deployment][:_MOST_TRIED]:
                if await self.source.has_asked(attempt):
                    return True
            return False

        asking = [asyncio.create_task(by(each)) for each in sorted({each.deployment for each in attempts})]
        try:
            for reply in asyncio.as_completed(asking):
                with suppress(Outage):
                    if await reply:
                        return True
            return any(each.result() for each in asking)
        finally:
            for each in asking:
                each.cancel()

    def may_be_own(self, tag: Tag) -> bool:
        return tag.owner is not None and tag.owner.startswith(self._prefix)

    async def _adopt(self, name: str) -> None:
        await self.transactions.remember(_OWNER, " ".join([*self.names, name]))
        self.names += (name,)
