"""Finds the bot's cards again when the database is new, as after a container restarts with no volume."""

import structlog

from hitl_slack_bot.core.message import Message, Origin, Urgency
from hitl_slack_bot.leader.intake import Intake
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.watch import Watch
from hitl_slack_bot.memo import Memo
from hitl_slack_bot.service.work import Lanes
from hitl_slack_bot.slack.api import SlackRefused
from hitl_slack_bot.slack.history import Found, History
from hitl_slack_bot.store.messages import Owed

log = structlog.get_logger()

_LOOK_BACK = 30 * 86_400


class Recovery:
    def __init__(self, term: Term, watch: Watch, intake: Intake) -> None:
        self._term = term
        self._bot = term.bot
        self._watch = watch
        self._intake = intake
        self.history = History(term.bot.slack, term.bot.directory.me.bot_id)
        self._searches = Memo(self._search, 3_600)
        self._channels = Lanes(term.workers, "recovery", self._visit)

    def start(self) -> None:
        self._channels.put("", "")

    def has_seen_all(self) -> bool:
        return self._watch.has_listed_all and self._intake.is_idle

    async def restore(self, origin: Origin, target: str, group: str | None) -> None:
        await self._intake.recover(origin, target, group)

    async def search(self, channel: str) -> None:
        """Returns once the channel has been searched, which happens once in a database's life."""
        await self._searches(channel)

    async def _visit(self, channel: str, _: object) -> None:
        """Cards whose requests ended unseen have no new delivery to trigger the search, so every channel gets one."""
        if not channel:
            known = await self._bot.store.facts()
            for each in await self._bot.directory.channels_of(None):
                if _fact(each) not in known:
                    self._channels.put("", each)
            return
        try:
            await self.search(channel)
        except SlackRefused as error:
            log.warning("a channel cannot be searched for earlier cards", channel=channel, error=error.code)

    async def _search(self, channel: str) -> None:
        store = self._bot.store
        if _fact(channel) in await store.facts():
            return
        oldest = self._bot.now() - _LOOK_BACK
        async for found in self.history.since(channel, oldest):
            # The thread first: nothing is posted in one until its parent is known.
            if found.origin and found.has_replies:
                async for reply in self.history.since(channel, oldest, found.spot.ts):
                    await self._claim(reply, parent=found.id)
            await self._claim(found, parent=None)
        await store.remember(_fact(channel), "")

    async def _claim(self, found: Found, parent: str | None) -> None:
        origin, channel = found.origin, found.spot.channel_id
        if origin is None and parent is None:
            return
        kind = "note" if origin is None else "card" if origin.attempt.key == found.id else "group"
        message = Message(id=found.id, kind=kind, target=channel, parent=parent, origin=origin)
        is_its_place = await self._bot.store.messages.found(
            message, found.spot, self._bot.now(), owed=origin is not None
        )
        if origin and is_its_place:
            self._term.on_owed(Owed(found.id, channel, Urgency.CLOSING))
        elif origin:
            # The request has a card elsewhere by now, and this one's buttons would never go.
            await self.history.remove(found.spot)


def _fact(channel: str) -> str:
    return f"searched:{channel}"
