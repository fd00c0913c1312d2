"""Checks what a new leader finds in the store against the cards, since the store may be an older backup."""

from contextlib import suppress
from dataclasses import dataclass

from async_lru import alru_cache

from hitl_slack_bot.core.message import Delivery, Urgency
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.slack.api import SlackRefused
from hitl_slack_bot.slack.history import Found, History
from hitl_slack_bot.sources.airflow import AirflowClient
from hitl_slack_bot.store.store import Store

_CLOCK_SKEW = 5


@dataclass
class _Votes:
    """The votes that one message showed when the store last heard of it."""

    delivery: Delivery
    votes_id: str
    unchecked: set[str]


@dataclass
class Inherited:
    store: Store
    history: History
    airflow: AirflowClient
    as_person: bool
    began: float

    def __post_init__(self) -> None:
        self._by_message: dict[str, _Votes] = {}
        self._by_request: dict[str, _Votes] = {}
        self._agrees = alru_cache(None)(self._compare)

    async def load(self) -> list[str]:
        """Gives the keys of the requests whose votes are to be checked."""
        store = self.store
        for request in await store.requests.with_votes():
            if (shown_on := request.card or request.thread) not in self._by_message:
                delivery = await store.messages.get(shown_on)
                # A message that is still due an edit is expected to differ.
                if delivery is None or delivery.ref is None or delivery.stale:
                    continue
                votes_id = request.votes_id if request.card else (await store.requests.tally(shown_on)).votes_id
                self._by_message[shown_on] = _Votes(delivery, votes_id, set())
            self._by_request[request.key] = self._by_message[shown_on]
            self._by_message[shown_on].unchecked.add(request.key)
        return list(self._by_request)

    async def doubts_votes(self, key: str) -> bool:
        """Whether the request's stored votes may have been withdrawn. True until `checked` is called."""
        votes = self._by_request.get(key)
        return votes is not None and not await self._agrees(votes.delivery.message.id)

    def checked(self, key: str) -> None:
        if votes := self._by_request.pop(key, None):
            votes.unchecked.discard(key)

    async def blocks_edit(self, message_id: str) -> bool:
        """An edit must neither erase the evidence before it is read, nor put withdrawn votes back on the card."""
        votes = self._by_message.get(message_id)
        return bool(votes and votes.unchecked and not await self._agrees(message_id) and votes.unchecked)

    async def with_answerers(self, request: Request) -> Request:
        """For an answer from before this leader. Airflow names one account; only the closed card names the people."""
        outcome, airflow = request.outcome, self.airflow
        if (
            not (outcome and outcome.by and request.card)
            or outcome.slack_users
            or outcome.at > self.began + _CLOCK_SKEW
        ):
            return request
        if not self.as_person and outcome.by.id != await airflow.account_id():
            return request
        delivery = await self.store.messages.get(request.card)
        card = delivery and await self._read(delivery)
        return request.but(outcome=outcome.but(slack_users=card.users)) if card and not card.tag else request

    async def _compare(self, message_id: str) -> bool:
        votes = self._by_message[message_id]
        found = await self._read(votes.delivery)
        return bool(found and found.tag and found.tag.votes in (None, votes.votes_id))

    async def _read(self, delivery: Delivery) -> Found | None:
        thread = await self.store.messages.thread_of(delivery.message)
        if delivery.ref:
            with suppress(SlackRefused):
                return await self.history.at(delivery.ref, thread.ts if thread else None, Urgency.CLOSING)
        return None
