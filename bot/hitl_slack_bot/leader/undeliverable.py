"""Channels that Slack will not let the bot write to."""

import structlog

from hitl_slack_bot.core.message import Delivery
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.service import notes
from hitl_slack_bot.service.work import monotonic
from hitl_slack_bot.slack.api import SlackRefused

log = structlog.get_logger()

_REST = 30
_MOST_TOLD = 10


class Undeliverable:
    def __init__(self, term: Term) -> None:
        self._term = term
        self._bot = term.bot
        self._rests_until: dict[str, float] = {}

    def wait(self, delivery: Delivery) -> float:
        """A bad channel is tried now and then, not once for each message, or it would use up everyone's rate limit."""
        target = _channel(delivery)
        if (wait := self._rests_until.get(target, 0) - monotonic()) > 0:
            return wait
        self._rests_until.pop(target, None)
        return 0

    async def report(self, delivery: Delivery, error: SlackRefused) -> float:
        """Tells the request's approvers, at most once a day for each channel."""
        message, bot = delivery.message, self._bot
        self._rests_until[_channel(delivery)] = monotonic() + _REST
        log.error(
            "cannot write to the channel: invite the bot, or change the route", to=message.target, error=error.code
        )
        request = await bot.store.requests.sample_of(message.parent or message.id)
        if request and not request.outcome:
            users = sorted(await bot.access.expected(request.terms))[:_MOST_TOLD]
            note = notes.undeliverable(message.target, error.code, bot.card(request).link)
            async with self._term.change() as change:
                for user in users:
                    await change.message(user, f"{message.target}:{bot.now() // 86_400}", note)
        return _REST


def _channel(delivery: Delivery) -> str:
    """By id once it is posted, because the name may since have passed to a healthy channel."""
    return delivery.spot.channel_id if delivery.spot else delivery.message.target
