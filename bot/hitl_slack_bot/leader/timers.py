"""What falls due by the clock: reminders, looks at answered tasks, and reports on answers to many."""

import math

from cachetools import LRUCache, TLRUCache

from hitl_slack_bot.core import reminders
from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.service import notes
from hitl_slack_bot.service.work import Lanes, about

_LANES = 2
_UNTIL_POSTED = 120
_OVERDUE = 120
_BETWEEN_OVERDUE = 60
_ALIKE_DEADLINES = 600


class Timers:
    def __init__(self, term: Term, tracker: Tracker) -> None:
        self._term = term
        self._bot = term.bot
        self._tracker = tracker
        self._lanes = Lanes(term.workers, "timer", self._wake)
        self._next_overdue: LRUCache[str, float] = LRUCache(1_024)
        self._turns: TLRUCache[str, float] = TLRUCache(math.inf, lambda _, turn, __: turn + _OVERDUE, self._bot.now)

    def start(self) -> None:
        self._term.workers.every(self._bot.timing.due, "timers", self._collect)

    async def _collect(self) -> None:
        store = self._bot.store
        for key in await store.requests.due(self._bot.now()):
            if key not in self._lanes:
                self._lanes.put(int(key[0], 16) % _LANES, key)
        for batch in await store.clicks.finished_batches():
            report = notes.batch_report(batch, await store.audit.of_batch(batch.id))
            # As a direct message: a report of failures must not be missed, and this can be minutes after the click.
            async with self._term.change() as change:
                await store.clicks.remove_batch(change.connection, batch)
                await change.message(batch.user, batch.id, report, Urgency.DECISION)

    async def _wake(self, key: str, _: object) -> None:
        async with self._term.request_lock(key):
            if (request := await self._bot.store.requests.get(key)) is None:
                return
            about(request.attempt.path)
            if request.outcome:
                await self._tracker.refresh(request)
            else:
                await self._remind(request)

    async def _remind(self, request: Request) -> None:
        bot, now = self._bot, self._bot.now()
        card = bot.card(request)
        route = card.rules.route
        coming = reminders.schedule(request, route)
        due = [(at, stage) for at, stage in coming if at <= now]
        if not (due and route):
            async with self._term.change() as change:
                await change.save(request)
            return
        parent = await bot.store.messages.get(request.thread)
        later = [at for at, _ in coming[len(due) :]]
        if parent is None or parent.spot is None:
            await self._put_off(request, now + _UNTIL_POSTED)
            return
        if due[-1][0] < now - _OVERDUE and (turn := self._turn(request, now)) > now:
            await self._put_off(request, min([turn, *later]))
            return
        if (await self._tracker.refresh(request)).outcome:
            return
        # After downtime several can be due. One message stands for them all.
        stages = [stage for _, stage in due]
        waited_for = await bot.access.expected(request.terms) - {vote.user for vote in request.votes}
        people = await bot.access.mentions(route.escalate_to) if "escalate" in stages else ()
        if stages != ["escalate"]:
            people += tuple(sorted(waited_for - set(people)))
        # A plain reminder that Slack has not taken by the time of the next one is dropped in its favour.
        superseded = later if stages == ["remind"] else []
        note = notes.reminder(stages[-1], card, now, people)
        async with self._term.change() as change:
            await change.save(request.but(reminded=(*request.reminded, *stages)))
            # Indexes of a mapped task share one if they wait for the same people and would be warned of the same.
            warning = note.at and (note.text, note.at // _ALIKE_DEADLINES)
            occasion = f"{parent.spot.ts}:{stages[-1]}:{people}:{warning}"
            await change.reply(request, occasion, note, Urgency.BACKLOG, min(superseded, default=request.deadline))

    async def _put_off(self, request: Request, until: float) -> None:
        """In the store, where the request's end replaces it. A rest in the lane would hold up the look at its task."""
        async with self._term.change() as change:
            await self._bot.store.requests.save(change.connection, request, until)

    def _turn(self, request: Request, now: float) -> float:
        """Overdue reminders reach a channel a minute apart. Gives the time of this thread's."""
        if (turn := self._turns.get(request.thread)) is None:
            turn = self._turns[request.thread] = max(self._next_overdue.get(request.target, 0), now)
            self._next_overdue[request.target] = turn + _BETWEEN_OVERDUE
        return turn
