"""Reminders, escalations and deadline warnings: when they go, to whom, and in what words."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import LRUCache, TLRUCache

from hitl_slack_bot.core import notes, reminders, wording
from hitl_slack_bot.core.events import Reminded
from hitl_slack_bot.core.message import Note, Urgency
from hitl_slack_bot.core.reminders import Stage
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.runtime.queues import Lanes, shard
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.store.store import Store
from hitl_slack_bot.tracking.recorder import Recorder
from hitl_slack_bot.tracking.tracker import Tracker

_LANES = 2
_UNTIL_POSTED = 120
_OVERDUE = 120
_BETWEEN_OVERDUE = 60
_ALIKE_DEADLINES = 600


def reminder(stage: Stage, card: Card, now: float, people: tuple[str, ...]) -> Note:
    request, deadline = card.request, None
    if stage == "deadline":
        then = shorten(" ".join(wording.at_deadline(request.question, hidden=card.rules.link_only)).strip(), 200)
        text, deadline = f"Time is running out. With no answer, {then}. The deadline is", request.deadline
    else:
        waited = wording.duration(now - request.seen_at)
        text = f"{'Escalating: no answer' if stage == 'escalate' else 'Still waiting'} after {waited}."
    return Note(text=text, at=deadline, people=people[: notes.MOST_MENTIONED], while_open=True)


@dataclass
class Reminders:
    store: Store
    tracker: Tracker
    recorder: Recorder
    access: Access
    cards: Cards
    workers: Workers
    queue_review: Callable[[str], None]
    now: Clock

    def __post_init__(self) -> None:
        self._lanes = Lanes(self.workers, "timer", self._wake)
        self._next_free_slot: LRUCache[str, float] = LRUCache(1_024)
        self._slots: TLRUCache[str, float] = TLRUCache(math.inf, lambda _, slot, __: slot + _OVERDUE, self.now)

    async def collect(self) -> None:
        for key in await self.store.requests.due(self.now(), ended=False):
            if key not in self._lanes:
                self._lanes.put(shard(key, _LANES), key)

    async def _wake(self, key: str, _: object) -> None:
        async with self.tracker.locked(key) as request:
            if request and not request.outcome:
                await self._remind(request)

    async def _remind(self, request: Request) -> None:
        card, now = self.cards.of(request), self.now()
        route = card.rules.route
        coming = reminders.schedule(request, route)
        due = [(at, stage) for at, stage in coming if at <= now]
        later = [at for at, _ in coming[len(due) :]]
        if not (due and route):
            return await self.recorder.save(request)
        parent = await self.store.messages.get(request.thread)
        if parent is None or parent.ref is None:
            return await self.recorder.save(request, wake_at=now + _UNTIL_POSTED)
        if due[-1][0] < now - _OVERDUE and (slot := self._overdue_slot(request, now)) > now:
            return await self.recorder.save(request, wake_at=min([slot, *later]))
        if (await self.tracker.refresh(request)).outcome:
            return None
        # After downtime several can be due. One message stands for them all.
        stages = [stage for _, stage in due]
        reminded = request.but(reminded=(*request.reminded, *stages))
        reminded = reminded.but(terms=request.terms.but(escalated=reminders.has_escalated(reminded, route, now)))
        waited_for = await self.access.expected(reminded)
        people = await self.access.mentions(route.escalate_to) if "escalate" in stages else ()
        deputies = waited_for - await self.access.expected(request) if "escalate" in stages else frozenset()
        people += tuple(sorted((deputies if stages == ["escalate"] else waited_for) - set(people)))
        note = reminder(stages[-1], card, now, people)
        if deputies and not note.at:
            note = note.but(advice="Deputies may answer from now on.")
        # Indexes of a mapped task share a reminder if they wait for the same people and would be warned of the same.
        occasion = f"{parent.ref.ts}:{stages[-1]}:{people}:{note.at and (note.text, note.at // _ALIKE_DEADLINES)}"
        # A plain reminder that Slack has not taken by the time of the next one is dropped in its favour.
        until = min(later if stages == ["remind"] else [], default=request.deadline)
        await self.recorder.record(request, reminded, Reminded(note, occasion, until), urgency=Urgency.BACKLOG)
        # Deputies can make a request answerable that had too few approvers.
        return self.queue_review(request.key) if deputies else None

    def _overdue_slot(self, request: Request, now: float) -> float:
        """Overdue reminders reach a channel a minute apart. Gives the time of this thread's."""
        if (slot := self._slots.get(request.thread)) is None:
            slot = self._slots[request.thread] = max(self._next_free_slot.get(request.target, 0), now)
            self._next_free_slot[request.target] = slot + _BETWEEN_OVERDUE
        return slot
