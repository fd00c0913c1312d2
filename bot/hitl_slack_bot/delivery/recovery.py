"""Finds the cards that the store does not know: all of them after a lost database, the latest after a restore."""

import asyncio
from dataclasses import dataclass
from functools import partial
from itertools import chain

import structlog
from async_lru import alru_cache

from hitl_slack_bot.core.message import Message, MessageRef, Urgency
from hitl_slack_bot.delivery.ownership import Ownership
from hitl_slack_bot.runtime.queues import Lanes
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.slack.api import SlackRefused
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.slack.history import Found, History
from hitl_slack_bot.sources.airflow import AirflowError
from hitl_slack_bot.store.messages import QueuedMessage
from hitl_slack_bot.store.store import Store

log = structlog.get_logger()

_LOOK_BACK = 30 * 86_400
# A notifier's message becomes a card some time after it was posted.
_OVERLAP = 600
_CLOCK_ERROR = 86_400
_DEFER_AFTER = 1
_LIST_CHANNELS = "*"


@dataclass
class Recovery:
    """A restored database cannot tell that it is behind, so each leader searches back to its newest known card."""

    store: Store
    transactions: Transactions
    directory: Directory
    history: History
    ownership: Ownership
    workers: Workers
    now: Clock
    has_several_airflows: bool

    def __post_init__(self) -> None:
        self.search = alru_cache(None)(partial(self._search, may_defer=self.has_several_airflows))
        """Returns once this leader has searched the channel."""
        self._visits = Lanes(self.workers, "recovery", self._visit)
        self._repeats = Lanes(self.workers, "recovery", lambda channel, _: self._search(channel))
        self.deferred: dict[str, set[str]] = {}
        """By channel, the deployments that have yet to say whether its cards are theirs. They post nothing there."""
        self._newest_known: dict[str, float] = {}
        self._open_threads: dict[MessageRef, str] = {}
        self.foreign: set[MessageRef] = set()

    async def load(self) -> None:
        store = self.store
        await self.ownership.load()
        self._newest_known = await store.messages.newest_cards()
        parents = [await store.messages.get(group) for group in await store.requests.open_groups()]
        self._open_threads = {parent.ref: parent.message.id for parent in parents if parent and parent.ref}

    def start(self) -> None:
        self._visits.put("", _LIST_CHANNELS)

    async def _visit(self, channel: str, _: object) -> None:
        """Searches every channel once, since a card whose request ended unseen has no delivery to start a search."""
        if channel == _LIST_CHANNELS:
            known = await self.store.facts()
            for each in (await self.directory.channels_of(None)).values():
                # A workspace can have thousands of direct conversations, and few of them hold cards.
                if each.name or each.id in self._newest_known or _searched_fact(each.id) not in known:
                    self._visits.put("", each.id)
            return
        try:
            await self.search(channel)
        except SlackRefused as error:
            log.warning("a channel cannot be searched for earlier cards", channel=channel, error=error.code)

    async def _search(self, channel: str, *, may_defer: bool = False) -> None:
        store, now = self.store, self.now()
        oldest = now - _LOOK_BACK
        if (searched := (await store.facts()).get(_searched_fact(channel))) is not None:
            oldest = max(oldest, float(searched or 0) - _CLOCK_ERROR, self._newest_known.get(channel, 0) - _OVERLAP)
        top_level = [found async for found in self.history.since(channel, oldest) if found.tag]
        top_level = [found for found in reversed(top_level) if not await store.messages.owner_of(found.ref)]
        threads = {found.ref: found.id for found in top_level if found.has_replies}
        threads |= {ref: group for ref, group in self._open_threads.items() if ref.channel_id == channel}
        replies = {ref: [each async for each in self.history.since(channel, oldest, ref.ts)] for ref in threads}
        names = self.ownership.names
        tags, deferred = [each.tag for each in chain(top_level, *replies.values()) if each.tag], set()
        try:
            async with asyncio.timeout(_DEFER_AFTER if may_defer else None):
                own = await self.ownership.own(tags)
        except (AirflowError, TimeoutError):
            if not may_defer:
                raise
            own = {tag for tag in tags if tag.owner in self.ownership.names}
            deferred = {tag.attempt.deployment for tag in tags if tag not in own}
        self.foreign -= {found.ref for found in top_level}
        self.foreign |= {found.ref for found in top_level if found.tag not in own}
        if self.ownership.names != names:
            # Cards of the database that was just recognised may have been passed over in other channels.
            for other in sorted({ref.channel_id for ref in self.foreign} - {channel}):
                self._repeats.put(other, other)
        # Threads first: nothing is posted in one until its parent is known.
        for ref in [ref for ref in threads if ref not in self.foreign]:
            for reply in replies[ref]:
                if not await store.messages.owner_of(reply.ref):
                    await self._store_found(reply, threads[ref])
        # Oldest first, so that a search that is cut short is taken up again where it stopped.
        for found in top_level:
            if found.ref not in self.foreign:
                await self._store_found(found, parent=None)
        self.deferred[channel] = deferred
        if deferred:
            self._repeats.put(channel, channel)
        elif not any(self.ownership.may_be_own(found.tag) for found in top_level if found.tag and found.tag not in own):
            await self.transactions.remember(_searched_fact(channel), str(now))

    async def _store_found(self, found: Found, parent: str | None) -> None:
        origin, channel = found.origin, found.ref.channel_id
        kind = "note" if origin is None else "card" if found.id.startswith(origin.attempt.key) else "group"
        message = Message(id=found.id, kind=kind, target=channel, parent=parent, origin=origin)
        messages = self.store.messages
        is_bound = await messages.found(message, found.ref, self.now(), stale=origin is not None)
        if origin and is_bound:
            self.transactions.queue(QueuedMessage(found.id, channel, Urgency.CLOSING))
        elif origin:
            # The request has another card by now, so nothing would ever close this one.
            await self.history.remove(found.ref)


def _searched_fact(channel: str) -> str:
    return f"searched:{channel}"
