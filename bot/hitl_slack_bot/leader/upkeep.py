"""Slow rounds over what is stored, for changes that nothing announces: settings, groups and deleted cards."""

from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.leader.term import Term, wake_at
from hitl_slack_bot.service.work import Lanes, about
from hitl_slack_bot.slack.history import History
from hitl_slack_bot.store.messages import Owed

REVIEWED = "reviewed"
"""The fact that names the settings with which every open card was last drawn."""

_PRUNE_EVERY = 3_600
_SHORTEST_ROUND = 12
"""In turns of the patrol, so that a lone card is not looked up every few seconds."""


def settings_fingerprint(routing: Routing, airflow_url: str, public_url: str | None) -> str:
    return fingerprint(routing, airflow_url, public_url)


class Upkeep:
    def __init__(self, term: Term, history: History) -> None:
        self._term = term
        self._bot = term.bot
        self._history = history
        self._reviews = Lanes(term.workers, "review", self._review)
        self._last = ""
        self._turns = 0
        self._unrecorded: str | None = None

    async def start(self) -> None:
        bot = self._bot
        settings = settings_fingerprint(bot.routing, bot.airflow_url, bot.public_url)
        if (await bot.store.facts()).get(REVIEWED) != settings:
            await bot.store.remember(REVIEWED, "")
            self._unrecorded = settings
            for key in await bot.store.requests.open():
                self._reviews.put("", key)
        self._term.workers.every(self._bot.timing.patrol, "patrol", self._patrol)
        self._term.workers.every(_PRUNE_EVERY, "prune", self._prune)

    async def _review(self, key: str, _: object) -> None:
        requests = self._bot.store.requests
        async with self._term.request_lock(key):
            request = await requests.get(key)
            if request is None or request.outcome:
                return
            about(request.attempt.path)
            reviewed = request.but(link_only=await self._bot.access.link_only_reason(request.terms))
            route = self._bot.card(request).rules.route
            if request.routed and route and route.channel:
                reviewed = reviewed.but(target=route.channel)
            if reviewed != request or wake_at(self._bot, reviewed) != await requests.wake_at(key):
                async with self._term.change() as change:
                    await change.save(reviewed)
                    await self._bot.store.messages.redirect(change.connection, reviewed.thread, reviewed.target)
                    await change.redraw(reviewed, Urgency.FRESH)
            else:
                # Drawn again and compared; nothing is written unless it differs.
                self._term.on_owed(Owed(key, request.target, Urgency.BACKLOG))

    async def _patrol(self) -> None:
        if self._unrecorded and not self._reviews:
            await self._bot.store.remember(REVIEWED, self._unrecorded)
            self._unrecorded = None
        self._turns += 1
        keys = await self._bot.store.requests.open_after(self._last, 1)
        if not keys:
            if self._turns >= _SHORTEST_ROUND:
                self._last, self._turns = "", 0
            return
        self._last = keys[0]
        self._reviews.put("patrol", self._last)
        if request := await self._bot.store.requests.get(self._last):
            about(request.attempt.path)
            for message_id in dict.fromkeys([request.thread, request.key]):
                await self._check_exists(message_id)

    async def _check_exists(self, message_id: str) -> None:
        messages = self._bot.store.messages
        delivery = await messages.get(message_id)
        if delivery is None or delivery.spot is None or delivery.owed:
            return
        parent = await messages.get(delivery.message.parent) if delivery.message.parent else None
        thread = parent.spot if parent else None
        if thread and thread.ts > delivery.spot.ts:
            # Its parent was deleted and posted anew. Slack keeps the old thread, under a tombstone.
            return
        if not await self._history.exists(delivery.spot, thread.ts if thread else None):
            # The update that follows is what proves it gone: history can hide old messages that are still there.
            await messages.doubt([message_id])
            self._term.on_owed(Owed(message_id, delivery.message.target, Urgency.FRESH))

    async def _prune(self) -> None:
        now, timing = self._bot.now(), self._bot.timing
        await self._bot.store.prune(now - timing.keep_requests, timing.keep_audit and now - timing.keep_audit)
