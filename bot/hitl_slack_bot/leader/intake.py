"""Takes up the requests that begin to wait, and follows those that cease to."""

import asyncio
from datetime import UTC, datetime

import structlog

from hitl_slack_bot.airflow import AirflowMisconfigured
from hitl_slack_bot.core.intake import Briefing, read_handoff, take_up
from hitl_slack_bot.core.message import Origin, Urgency
from hitl_slack_bot.core.placement import follow_route, wanted_target
from hitl_slack_bot.core.policy import rules_for
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.request import Request, Restriction
from hitl_slack_bot.core.snapshot import Snapshot, TaskPath
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.leader.tracker import Tracker
from hitl_slack_bot.service import notes
from hitl_slack_bot.service.work import Lanes, about, monotonic

log = structlog.get_logger()

_CALLS_FOR_BACKLOG = 4
_FRESH_FOR = 120


class Intake:
    def __init__(self, term: Term, tracker: Tracker) -> None:
        self._term = term
        self._bot = term.bot
        self._tracker = tracker
        # As JSON, which for a backlog of thousands is a fraction of the memory.
        self._pending: dict[str, tuple[str, float]] = {}
        self._arrivals = Lanes(term.workers, "intake", self._arrive)
        self._departures = Lanes(term.workers, "follow", lambda key, _: tracker.look(key))
        self._backlog = asyncio.Semaphore(_CALLS_FOR_BACKLOG)

    @property
    def is_idle(self) -> bool:
        return not self._pending

    def appeared(self, snapshot: Snapshot, newest: bool) -> None:
        key, path = snapshot.attempt.key, snapshot.attempt.path
        self._pending[key] = snapshot.model_dump_json(), self._bot.now()
        self._term.first_seen[key] = monotonic()
        # The newest go at once. The rest share a few calls, taking turns by task, and by run for a mapped one.
        turn = path.dag_id, path.task_id, path.map_index >= 0 and path.run_id, int(key[0], 16) % _CALLS_FOR_BACKLOG
        self._arrivals.put(key if newest else turn, key)

    def vanished(self, key: str) -> None:
        self._pending.pop(key, None)
        self._departures.put(int(key[0], 16) % _CALLS_FOR_BACKLOG, key)

    async def _arrive(self, key: str, lane: object) -> None:
        if lane == key:
            await self._admit(key)
        else:
            async with self._backlog:
                await self._admit(key)

    async def _admit(self, key: str) -> None:
        async with self._term.request_lock(key):
            if (pending := self._pending.get(key)) is None:
                return
            snapshot = Snapshot.model_validate_json(pending[0])
            about(snapshot.attempt.path)
            if known := await self._bot.store.requests.get(key):
                await self._tracker.refresh(known)
            else:
                await self._take_up(snapshot, seen_at=pending[1])
            if self._pending.get(key) is pending:
                del self._pending[key]

    async def _take_up(self, snapshot: Snapshot, seen_at: float) -> None:
        airflow, path = self._bot.airflow, snapshot.attempt.path
        found, tags = await asyncio.gather(self._handoff(path), airflow.tags(path.dag_id))
        handoff = read_handoff(found, snapshot)
        route = self._bot.routing.route_for(path.dag_id, path.task_id, tags)
        target = handoff.channel or (route and route.channel)
        if not target:
            if found:
                log.warning(
                    "the notifier gives no channel that the bot can read, and no route does", why=handoff.obstacle
                )
            return
        if handoff.current is None:
            # A clear removes the hand-off, restrictions and all. Its absence counts only if the attempt outlived it.
            seen = await airflow.read(path)
            if not (isinstance(seen, Snapshot) and seen.attempt.key == snapshot.attempt.key):
                return
        request = await self._build(snapshot, handoff, target, tags, seen_at)
        await self._store_new(request, handoff)

    async def _handoff(self, path: TaskPath) -> tuple[object, datetime] | None:
        try:
            return await self._bot.airflow.handoff(path)
        except AirflowMisconfigured as error:
            log.error("the hand-off cannot be read, so the card is link-only", error=str(error))
            return None, datetime.fromtimestamp(self._bot.now(), UTC)

    async def _build(
        self, snapshot: Snapshot, handoff: Briefing, target: str, tags: tuple[str, ...], seen_at: float
    ) -> Request:
        airflow = self._bot.airflow
        starter = await airflow.starter(snapshot.attempt.path)
        snapshot = await airflow.with_masked_copies(snapshot)
        request = await asyncio.to_thread(
            take_up,
            snapshot,
            handoff,
            target=target,
            tags=tags,
            starter=starter,
            airflow_renews=airflow.server.renews_requests,
            seen_at=seen_at,
        )
        request = follow_route(request, self._bot.routing) if request.target == self._target(request) else request
        return request.but(link_only=await self._bot.access.link_only_reason(request.terms))

    def _target(self, request: Request) -> str | None:
        return wanted_target(request, rules_for(request.terms, self._bot.routing))

    async def _store_new(self, request: Request, handoff: Briefing) -> None:
        access = self._bot.access
        mentioned = await access.mentions(handoff.mention)
        assigned = tuple(sorted(await access.assignees(request.terms) - set(mentioned)))
        is_repeat = request.attempt.try_number > 1
        is_fresh = is_repeat or request.seen_at < request.attempt.created.timestamp() + _FRESH_FOR
        urgency = Urgency.FRESH if is_fresh else Urgency.BACKLOG
        async with self._term.change() as change:
            # The few indexes that are cleared or retried get a parent of their own, whatever their numbers.
            if is_repeat and not request.card:
                request = request.but(
                    extra_card=await self._bot.store.requests.has_room(request.thread, change.connection)
                )
            await change.place(request, urgency, handoff.message)
            # In the thread, because a mention that an edit adds to a card notifies nobody.
            if people := mentioned + assigned:
                urgency = Urgency.BACKLOG if request.group else urgency
                await change.reply(request, f"mention:{people}", notes.mention(people), urgency)
        log.info("request taken up", link_only=bool(request.link_only))

    async def rebuild(self, origin: Origin, target: str) -> Request:
        """The request behind an open card that the store does not know, as Airflow has it now."""
        attempt, airflow, now = origin.attempt, self._bot.airflow, self._bot.now()
        found = await self._handoff(attempt.path)
        seen = await airflow.read(attempt.path)
        if isinstance(seen, Snapshot) and seen.attempt.key == attempt.key:
            self._term.first_seen[attempt.key] = monotonic()
            handoff = read_handoff(found, seen)
            return await self._build(seen, handoff, target, await airflow.tags(attempt.path.dag_id), now)
        # Airflow keeps nothing of it, so its restrictions are unknown.
        question = Question(subject=origin.subject, options=("",))
        remnant = Snapshot(attempt=attempt, state=None, waiting=False, question=question)
        hidden = Briefing(restrictions=(Restriction(link_only=True),))
        return take_up(remnant, hidden, target=target, tags=(), starter=None, airflow_renews=True, seen_at=now)
