"""Takes up the requests that begin to wait, and reads those that cease to."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass

import structlog

from hitl_slack_bot.core import placement
from hitl_slack_bot.core.events import Placed
from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.snapshot import Snapshot
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.runtime.queues import Lanes, shard
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.runtime.workers import Workers, log_context
from hitl_slack_bot.sources.source import Source, Unrouted
from hitl_slack_bot.store.requests import Requests
from hitl_slack_bot.tracking.recorder import Recorder
from hitl_slack_bot.tracking.tracker import Tracker

log = structlog.get_logger()

_CALLS_FOR_BACKLOG = 4
_FRESH_FOR = 120


@dataclass
class Intake:
    """For one deployment."""

    deployment: str
    requests: Requests
    source: Source
    tracker: Tracker
    recorder: Recorder
    access: Access
    routing: Routing
    workers: Workers
    now: Clock

    def __post_init__(self) -> None:
        # As JSON, which for a backlog of thousands is a fraction of the memory.
        self._pending: dict[str, tuple[str, float]] = {}
        self._unrouted: dict[str, Snapshot] = {}
        self._arrivals = Lanes(self.workers, "intake", self._arrive)
        self._departures = Lanes(self.workers, "follow", lambda key, _: self.tracker.look(key))
        self._backlog = asyncio.Semaphore(_CALLS_FOR_BACKLOG)

    async def start(self) -> None:
        self.source.watch(self.workers, await self.requests.open(self.deployment), self)
        # If the last leader was pointed at the wrong Airflow, these never ended.
        for key in await self.requests.vanished_since(self.now() - 86_400, self.deployment):
            self.vanished(key)

    def has_seen_all(self) -> bool:
        return self.source.has_listed_all() and not self._pending

    def count_unrouted(self) -> int:
        return len(self._unrouted)

    def appeared(self, snapshot: Snapshot, *, newest: bool) -> None:
        key, path = snapshot.attempt.key, snapshot.attempt.path
        self._pending[key] = snapshot.model_dump_json(), self.now()
        # The newest go at once. The rest share a few calls, fairly among tasks, and among the runs of a mapped one.
        lane = path.dag_id, path.task_id, path.map_index >= 0 and path.run_id, shard(key, _CALLS_FOR_BACKLOG)
        self._arrivals.put(key if newest else lane, key)

    def vanished(self, key: str) -> None:
        self._pending.pop(key, None)
        self._unrouted.pop(key, None)
        self._departures.put(shard(key, _CALLS_FOR_BACKLOG), key)

    async def retry_unrouted(self) -> None:
        """A reload or a new tag can give a route to a request that had none."""
        tags = await self.access.tags_of(
            self.deployment, {each.attempt.path.dag_id for each in self._unrouted.values()}
        )
        for snapshot in self._unrouted.values():
            path = snapshot.attempt.path
            if (
                route := self.routing.of(self.deployment).route_for(
                    path.dag_id, path.task_id, tags.get(path.dag_id, ())
                )
            ) and route.channel:
                self.appeared(snapshot, newest=False)

    async def _arrive(self, key: str, lane: object) -> None:
        async with nullcontext() if lane == key else self._backlog, self.tracker.locked(key) as known:
            if (pending := self._pending.get(key)) is None:
                return
            if known:
                await self.tracker.refresh(known)
            else:
                await self._take_up(Snapshot.model_validate_json(pending[0]), seen_at=pending[1])
            if self._pending.get(key) is pending:
                del self._pending[key]

    async def _take_up(self, snapshot: Snapshot, seen_at: float) -> None:
        log_context(snapshot.attempt)
        arrival = await self.source.describe(snapshot, seen_at)
        if isinstance(arrival, Unrouted):
            self._note_unrouted(snapshot, arrival)
            return
        self._unrouted.pop(snapshot.attempt.key, None)
        if arrival is None:
            return
        request = placement.follow_route(arrival.request, self.routing)
        request = await self.access.with_verdict(await self.access.with_earlier_approvers(request))
        # The few indexes that are cleared or retried get a parent of their own, whatever their numbers.
        if request.is_repeat and not request.card:
            request = request.but(extra_card=await self.requests.has_room(request.thread))
        mentioned = (*await self.access.mentions(arrival.mention), *await self.access.route_mentions(request.terms))
        assigned = sorted(await self.access.assignees(request.terms) - set(mentioned))
        is_fresh = request.is_repeat or seen_at < snapshot.attempt.created.timestamp() + _FRESH_FOR
        placed = Placed((*dict.fromkeys(mentioned), *assigned), arrival.offer)
        await self.recorder.record(None, request, placed, urgency=Urgency.FRESH if is_fresh else Urgency.BACKLOG)
        log.info("request taken up", link_only=bool(request.why_no_buttons))

    def _note_unrouted(self, snapshot: Snapshot, unrouted: Unrouted) -> None:
        # It may have ceased to wait while it was being read.
        if (key := snapshot.attempt.key) not in self._pending:
            return
        if key not in self._unrouted:
            log.warning("neither the notifier nor a route gives a channel", why=unrouted.notifier_problem)
        self._unrouted[key] = snapshot
