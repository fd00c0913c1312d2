"""Finds the cards that the store does not know: all of them after a lost database, the latest after a restore."""

from itertools import chain

import structlog

from hitl_slack_bot.core.message import Delivery, Message, Spot, Urgency
from hitl_slack_bot.core.placement import follow_route, moved
from hitl_slack_bot.core.request import read_card_id
from hitl_slack_bot.leader.intake import Intake
from hitl_slack_bot.leader.ownership import Ownership
from hitl_slack_bot.leader.review import Review
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.leader.watch import Watch
from hitl_slack_bot.memo import Memo
from hitl_slack_bot.service.work import Lanes, about
from hitl_slack_bot.slack.api import SlackRefused
from hitl_slack_bot.slack.history import Found, History
from hitl_slack_bot.store.messages import Owed

log = structlog.get_logger()

_LOOK_BACK = 30 * 86_400
# A notifier's message becomes a card some time after it was posted.
_OVERLAP = 600
_FOR_EVER = 1e12


class Recovery:
    """A restored database cannot tell that it is behind, so each leader searches back to its newest known card."""

    def __init__(
        self, term: Term, history: History, watch: Watch, intake: Intake, tracker: Tracker, review: Review
    ) -> None:
        self._term = term
        self._bot = term.bot
        self._watch = watch
        self._intake = intake
        self._tracker = tracker
        self._review = review
        self.history = history
        self._ownership = Ownership(term)
        self._searches = Memo(self._search, _FOR_EVER, size=100_000)
        self._visits = Lanes(term.workers, "recovery", self._visit)
        self._repeats = Lanes(term.workers, "recovery", lambda channel, _: self._search(channel))
        self._known_until: dict[str, float] = {}
        self._open_threads: dict[Spot, str] = {}
        self.foreign: set[Spot] = set()

    async def load(self) -> None:
        store = self._bot.store
        await self._ownership.load()
        self._known_until = await store.messages.newest_cards()
        parents = [await store.messages.get(group) for group in await store.requests.open_groups()]
        self._open_threads = {parent.spot: parent.message.id for parent in parents if parent and parent.spot}

    def start(self) -> None:
        self._visits.put("", "")

    def has_seen_all(self) -> bool:
        return self._watch.has_listed_all and self._intake.is_idle

    async def search(self, channel: str) -> None:
        """Returns once this leader has searched the channel."""
        await self._searches(channel)

    async def _visit(self, channel: str, _: object) -> None:
        """Cards whose requests ended unseen have no new delivery to trigger the search, so every channel gets one."""
        if not channel:
            known = await self._bot.store.facts()
            for each in (await self._bot.directory.channels_of(None)).values():
                # A workspace can have thousands of direct conversations, and few of them hold cards.
                if each.name or each.id in self._known_until or _fact(each.id) not in known:
                    self._visits.put("", each.id)
            return
        try:
            await self.search(channel)
        except SlackRefused as error:
            log.warning("a channel cannot be searched for earlier cards", channel=channel, error=error.code)

    async def _search(self, channel: str) -> None:
        store, now = self._bot.store, self._bot.now()
        oldest = now - _LOOK_BACK
        if (searched := (await store.facts()).get(_fact(channel))) is not None:
            oldest = max(oldest, max(min(float(searched or 0), now), self._known_until.get(channel, 0)) - _OVERLAP)
        heads = [found async for found in self.history.since(channel, oldest) if found.tag]
        heads = [found for found in reversed(heads) if not await store.messages.owner_of(found.spot)]
        threads = {found.spot: found.id for found in heads if found.has_replies}
        threads |= {spot: group for spot, group in self._open_threads.items() if spot.channel_id == channel}
        replies = {spot: [each async for each in self.history.since(channel, oldest, spot.ts)] for spot in threads}
        names = self._ownership.names
        own = await self._ownership.own([each.tag for each in chain(heads, *replies.values()) if each.tag])
        self.foreign -= {found.spot for found in heads}
        self.foreign |= {found.spot for found in heads if found.tag not in own}
        if self._ownership.names != names:
            # Cards of the database that was just recognised may have been passed over in other channels.
            for other in sorted({spot.channel_id for spot in self.foreign} - {channel}):
                self._repeats.put("", other)
        # Threads first: nothing is posted in one until its parent is known.
        for spot in [spot for spot in threads if spot not in self.foreign]:
            for reply in replies[spot]:
                if not await store.messages.owner_of(reply.spot):
                    await self._claim(reply, threads[spot])
        # Oldest first, so that a search that is cut short is taken up again where it stopped.
        for found in heads:
            if found.spot not in self.foreign:
                await self._claim(found, parent=None)
        if not any(self._ownership.may_be_own(found.tag) for found in heads if found.tag and found.tag not in own):
            await store.remember(_fact(channel), str(now))

    async def _claim(self, found: Found, parent: str | None) -> None:
        origin, channel = found.origin, found.spot.channel_id
        kind = "note" if origin is None else "card" if found.id.startswith(origin.attempt.key) else "group"
        message = Message(id=found.id, kind=kind, target=channel, parent=parent, origin=origin)
        messages = self._bot.store.messages
        is_its_place = await messages.found(message, found.spot, self._bot.now(), owed=origin is not None)
        if origin and is_its_place:
            self._term.on_owed(Owed(found.id, channel, Urgency.CLOSING))
        elif origin:
            # The request has a card elsewhere by now, and this one's buttons would never go.
            await self.history.remove(found.spot)

    async def restore(self, card: Delivery) -> None:
        """Makes the store agree with a card that was found: its request is stored, and knows what the card hid."""
        message, bot = card.message, self._bot
        assert message.origin
        about(message.origin.attempt.path)
        key, moves = read_card_id(message.id)
        channel = card.spot.channel_id if card.spot else message.target
        async with self._term.request_lock(key):
            stored = await bot.store.requests.get(key)
            request = stored or (await self._intake.rebuild(message.origin, channel)).but(
                moves=moves, group=message.parent, extra_card=True
            )
            if request.card == message.id and message.origin.hidden:
                request = request.but(terms=request.terms.but(hidden_by=request.terms.hidden_by or "rule"))
            if request.card == message.id and not await bot.channels.are_same(request.target, channel):
                request = follow_route(moved(request, request.target), bot.routing)
            request = await self._tracker.read(request)
            async with self._tracker.recording(stored or request.but(outcome=None), request, Urgency.CLOSING) as change:
                await change.place(request, Urgency.CLOSING)
                await bot.store.messages.change(
                    change.connection, message.id, data=message.but(origin=None).model_dump_json()
                )
        self._review.queue(key)


def _fact(channel: str) -> str:
    return f"searched:{channel}"
