"""Channels that Slack will not let the bot write to."""

from dataclasses import dataclass

import structlog

from hitl_slack_bot.core.message import Delivery, Note
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.runtime.timing import monotonic
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.slack.api import SlackRefused
from hitl_slack_bot.store.requests import Requests

log = structlog.get_logger()

_PAUSE = 30
_MOST_TOLD = 10


@dataclass
class Undeliverable:
    requests: Requests
    transactions: Transactions
    access: Access
    cards: Cards

    def __post_init__(self) -> None:
        self._paused_until: dict[str, float] = {}

    def wait(self, delivery: Delivery) -> float:
        """Seconds until a refusing channel is tried again. A try for each message would use up the rate limit."""
        return max(self._paused_until.get(_channel(delivery), 0) - monotonic(), 0)

    async def report(self, delivery: Delivery, error: SlackRefused) -> float:
        """Tells the request's approvers, at most once a day for each channel. Gives the seconds until the next try."""
        message = delivery.message
        self._paused_until[_channel(delivery)] = monotonic() + _PAUSE
        log.error(
            "cannot write to the channel: invite the bot, or change the route", to=message.target, error=error.code
        )
        request = await self.requests.sample_of(message.parent or message.id)
        if request and not request.outcome:
            users = sorted(await self.access.expected(request))[:_MOST_TOLD]
            note = Note(
                text=f"Requests for you cannot be shown in {message.target}: Slack says {error.code}.",
                advice="Invite the bot to that channel, unarchive it, or change the route. "
                "Until then, answer in Airflow.",
                link=self.cards.of(request).link,
            )
            async with self.transactions.begin() as transaction:
                for user in users:
                    await transaction.message(user, f"{message.target}:{transaction.now // 86_400}", note)
        return _PAUSE


def _channel(delivery: Delivery) -> str:
    """The channel's id once the message is posted, because its name may since have passed to another channel."""
    return delivery.ref.channel_id if delivery.ref else delivery.message.target
