"""Checks what a new leader finds in the store against the cards, since the store may be an older backup."""

from contextlib import suppress
from dataclasses import dataclass

from async_lru import alru_cache

from hitl_slack_bot.core.click import Click
from hitl_slack_bot.core.message import Delivery, Urgency
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.snapshot import UNKNOWN_RESPONDER
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.slack.api import SlackRefused
from hitl_slack_bot.slack.history import Found, History
from hitl_slack_bot.store.store import Store

_CLOCK_SKEW = 5
# No backup is restored faster than this, so a newer click spares a takeover the call to Slack.
_RECENT = 30


@dataclass
class _Card:
    """A message as the store had it when this leader began."""

    delivery: Delivery
    votes_id: str
    unchecked: set[str]
    """The requests whose votes this message shows, and which have yet to be compared with it."""


@dataclass(frozen=True)
class _Verdict:
    store_is_behind: bool = False
    votes_differ: bool = False


@dataclass
class BackupCheck:
    store: Store
    history: History
    access: Access
    routing: Routing
    began: float

    def __post_init__(self) -> None:
        self._by_message: dict[str, _Card] = {}
        self._by_request: dict[str, _Card] = {}
        self._clicks: dict[tuple[str, str], _Card] = {}
        self._verdict = alru_cache(None)(self._compare)

    async def load(self) -> list[str]:
        """Gives the keys of the requests whose votes are to be checked."""
        for request in await self.store.requests.with_votes():
            if card := await self._card_of(request):
                self._by_request[request.key] = card
                card.unchecked.add(request.key)
        for click in await self.store.clicks.all():
            clicked = await self.store.requests.get(click.key) if click.at < self.began - _RECENT else None
            if clicked and (card := await self._card_of(clicked)):
                self._clicks[click.key, click.id] = card
        return list(self._by_request)

    async def votes_may_be_stale(self, key: str) -> bool:
        """Whether the request's stored votes may have been withdrawn. True until `checked` is called."""
        card = self._by_request.get(key)
        return card is not None and (await self._verdict(card.delivery.message.id)).votes_differ

    async def click_may_be_stale(self, click: Click) -> bool:
        """Whether the click may have been settled, and its author told so, after the backup was taken."""
        card = self._clicks.get((click.key, click.id))
        return card is not None and (await self._verdict(card.delivery.message.id)).store_is_behind

    def checked(self, key: str) -> None:
        if card := self._by_request.pop(key, None):
            card.unchecked.discard(key)

    async def blocks_edit(self, message_id: str) -> bool:
        """A card is not edited until it has been compared with the store, or an edit could restore withdrawn votes."""
        card = self._by_message.get(message_id)
        return bool(card and (await self._verdict(message_id)).votes_differ and card.unchecked)

    async def _card_of(self, request: Request) -> _Card | None:
        shown_on = request.card or request.thread
        if shown_on not in self._by_message and (delivery := await self.store.messages.get(shown_on)):
            votes_id = request.votes_id if request.card else (await self.store.requests.tally(shown_on)).votes_id
            self._by_message[shown_on] = _Card(delivery, votes_id, set())
        return self._by_message.get(shown_on)

    async def with_answerers(self, request: Request) -> Request:
        """For an answer from before this leader. Airflow names one account; only the closed card names the people."""
        outcome, deployment = request.outcome, request.terms.deployment
        if not (outcome and outcome.by and request.card) or outcome.slack_users:
            return request
        # The closed card is about the last draft only.
        if outcome.answer and request.question.is_sent_back_by(outcome.answer.options):
            return request
        # A review chat records neither the time of an answer nor its account.
        is_unrecorded = outcome.by == UNKNOWN_RESPONDER
        if (request.attempt.created.timestamp() if is_unrecorded else outcome.at) > self.began + _CLOCK_SKEW:
            return request
        as_bot = self.routing.of(deployment).answer_as == "bot" and not is_unrecorded
        if as_bot and outcome.by.id != await self.access.accounts(deployment).bot():
            return request
        delivery = await self.store.messages.get(request.card)
        card = delivery and await self._read(delivery)
        return request.but(outcome=outcome.but(slack_users=card.users)) if card and not card.tag else request

    async def _compare(self, message_id: str) -> _Verdict:
        card = self._by_message[message_id]
        if (found := await self._read(card.delivery)) is None:
            return _Verdict()
        is_behind = found.revision > card.delivery.revision
        differs = not (found.tag and found.tag.votes in (None, card.votes_id))
        # A message that is still due an edit is expected to differ, unless it has had later ones.
        return _Verdict(is_behind, differs and (is_behind or not card.delivery.stale))

    async def _read(self, delivery: Delivery) -> Found | None:
        thread = await self.store.messages.thread_of(delivery.message)
        if delivery.ref:
            with suppress(SlackRefused):
                return await self.history.at(delivery.ref, thread.ts if thread else None, Urgency.CLOSING)
        return None
