"""What one person may answer: on Home, from `/approvals`, and from a mapped task's parent."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, islice
from typing import Any, TypeVar

import structlog

from hitl_slack_bot.core import sign_off
from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.core.request import Terms, Vote
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.lookups.visibility import Visibility
from hitl_slack_bot.runtime.timing import Clock, monotonic
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.slack import listing
from hitl_slack_bot.slack.api import SlackApi
from hitl_slack_bot.slack.blocks import Block
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.sources.airflow import AirflowError
from hitl_slack_bot.store.requests import Started
from hitl_slack_bot.store.store import Store

log = structlog.get_logger()

_RECENT_DECISIONS = 10
_JUDGED_AT_ONCE = 16
_PATIENCE = 0.25
_WAIT_FOR_ONE = 1

T = TypeVar("T")


@dataclass
class _Patience:
    """Leaves a deployment that is down or slow out of one list, so that the others are listed."""

    routing: Routing
    seconds: float | None
    unreachable: set[str] = field(default_factory=set)

    async def ask(self, deployment: str, lookup: Callable[[], Awaitable[T]]) -> T | None:
        if not self.routing.others:
            return await lookup()
        if deployment not in self.unreachable:
            try:
                return await asyncio.wait_for(lookup(), self.seconds)
            except (AirflowError, TimeoutError):
                self.unreachable.add(deployment)
        return None

    @property
    def names(self) -> list[str]:
        return sorted(self.routing.of(each).name or "the main Airflow" for each in self.unreachable)


@dataclass
class Inbox:
    store: Store
    slack: SlackApi
    directory: Directory
    access: Access
    visibility: Visibility
    cards: Cards
    workers: Workers
    now: Clock

    def redraw(self, user: str, place: Place) -> None:
        """Draws the list on Home, or into the modal that `place` names."""

        async def show(view: Awaitable[Block]) -> str | None:
            await self._publish(user, place, await view)
            return place.view_id

        self.workers.start(place.surface, lambda: self.open(user, place, show))

    async def open(
        self, user: str, place: Place, show: Callable[[Coroutine[Any, Any, Block]], Awaitable[str | None]]
    ) -> None:
        """`show` gives the id of its modal. A list that left a slow deployment out is drawn again once that answers."""
        first, second = _Patience(self.cards.routing, _WAIT_FOR_ONE), _Patience(self.cards.routing, None)
        place = place.but(view_id=await show(self._view(user, place, first)))
        if first.unreachable:
            view = await self._view(user, place, second)
            if second.unreachable < first.unreachable:
                await self._publish(user, place, view)

    async def _publish(self, user: str, place: Place, view: Block) -> None:
        if place.surface == "home":
            await self.slack.call_with_retries("views.publish", user_id=user, view=view)
        else:
            await self.slack.call_with_retries("views.update", view_id=place.view_id, view=view)

    async def _view(self, user: str, place: Place, patience: _Patience) -> Block:
        try:
            return await self._page(user, place, patience)
        except Outage as error:
            log.warning("a list could not be loaded", error=str(error))
            return listing.placeholder("The list cannot be loaded just now. Try again in a minute.", place)

    async def _page(self, user: str, place: Place, patience: _Patience) -> Block:
        requests = self.store.requests
        keys, is_all = await self._answerable(user, place, patience)
        if place.group:
            # Most indexes have no card, so this list is the only place where a vote on one can be withdrawn.
            voted = await requests.voted_on(user, place.group)
            first = await requests.get_all(voted[:1])
            if first and await self.visibility.shows(first[0], user, place.but(channel=None)):
                keys = list(dict.fromkeys(keys + voted))
        page = min(place.page, max(len(keys) - 1, 0) // listing.PAGE)
        cards = [self.cards.of(each) for each in await requests.get_all(keys[page * listing.PAGE :][: listing.PAGE])]
        decisions = [] if place.group else await self.store.audit.decisions_of(user, _RECENT_DECISIONS)
        own = [] if place.group else await self._own_runs(user, set(keys), patience)
        return listing.listing(
            cards,
            len(keys),
            place.but(page=page),
            decisions,
            own,
            self.now(),
            is_all=is_all,
            unreachable=patience.names,
        )

    async def _own_runs(self, user: str, answerable: set[str], patience: _Patience) -> list[tuple[Card, int]]:
        """What this person started that waits for others, with how many indexes each stands for."""
        requests, routing = self.store.requests, self.cards.routing

        async def started_in(deployment: str) -> list[Started]:
            if not (
                await requests.any_has_starter(deployment) and (person := await self.directory.person(user)).active
            ):
                return []
            names = await patience.ask(deployment, partial(self.access.accounts(deployment).names_of, person))
            return await requests.started_by(deployment, names or ())

        found = await asyncio.gather(*map(started_in, ("", *routing.others)))
        if not (started := [each for each in chain(*found) if each.key not in answerable]):
            return []
        person = await self.directory.person(user)
        channels = await self.visibility.visible_to(person, {each.channel for each in started})
        threads: dict[str, list[str]] = defaultdict(list)
        for each in started:
            if each.channel in channels:
                threads[each.thread].append(each.key)
        sizes = {keys[0]: len(keys) for keys in islice(threads.values(), listing.OWN_RUNS + 1)}
        return [(self.cards.of(each), sizes[each.key]) for each in await self.store.requests.get_all(list(sizes))]

    async def _answerable(self, user: str, place: Place, patience: _Patience) -> tuple[list[str], bool]:
        """The keys of the requests that this person can see and may answer, most urgent first, and whether that is all.

        Answering as the person takes a call to Airflow for each DAG, so once the page is full the count is cut short.
        """
        enough, stop_at = (place.page + 1) * listing.PAGE + 1, monotonic() + _PATIENCE
        candidates, person = await asyncio.gather(
            self.store.requests.candidates(user, place.group), self.directory.person(user)
        )
        channels = await self.visibility.visible_to(person, {each.channel_id or each.target for each in candidates})
        candidates = [each for each in candidates if (each.channel_id or each.target) in channels]
        unjudged = iter(dict.fromkeys(each.terms for each in candidates))
        parts: dict[str, tuple[str, ...] | None] = {}
        keys: list[str] = []
        would_count = cache(self._would_count)
        for candidate in candidates:
            if candidate.terms not in parts:
                if len(keys) >= enough and monotonic() > stop_at:
                    return keys, False
                some = list(islice(unjudged, _JUDGED_AT_ONCE))
                checks = (
                    patience.ask(terms.deployment, partial(self.access.parts_for_inbox, terms, person))
                    for terms in map(Terms.model_validate_json, some)
                )
                parts |= dict(zip(some, await asyncio.gather(*checks), strict=True))
            if (fits := parts[candidate.terms]) is not None and would_count(candidate.terms, candidate.votes, fits):
                keys.append(candidate.key)
        return keys, True

    def _would_count(self, terms: str, votes: tuple[Vote, ...], fits: tuple[str, ...]) -> bool:
        rules = rules_for(Terms.model_validate_json(terms), self.cards.routing)
        return not rules.sign_off or sign_off.use_of(rules, votes, fits) == "counts"
