"""The HITL details of one Airflow."""

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog
from cachetools import TTLCache

from hitl_slack.link import run_link, run_page, task_link, task_page
from hitl_slack.rules import Rules
from hitl_slack_bot.core.message import Origin
from hitl_slack_bot.core.outcome import observe
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.request import Links, Outcome, Request, Sent, Who
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.core.snapshot import Attempt, Response, Snapshot, TaskPath
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.runtime.timing import Clock, Timing, monotonic
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.sources.airflow import AirflowMisconfigured
from hitl_slack_bot.sources.hitl.client import HitlClient
from hitl_slack_bot.sources.hitl.decisions import Decisions, deciders
from hitl_slack_bot.sources.hitl.intake import HandoffFacts, new_request, read_handoff
from hitl_slack_bot.sources.hitl.watch import Watch
from hitl_slack_bot.sources.source import Arrival, Unrouted, Watcher

log = structlog.get_logger()


def links(base_url: str, path: TaskPath, failed: TaskPath | None = None) -> Links:
    run = base_url, path.dag_id, path.run_id
    result = task_page(*run, failed.task_id, failed.map_index) if failed else run_page(*run)
    request = task_link(*run, path.task_id, path.map_index)
    return Links(request=request, run=run_link(*run), home=base_url, result=result)


@dataclass
class HitlSource:
    client: HitlClient
    routing: Routing
    url: str
    public_url: str | None
    timing: Timing
    metrics: Metrics
    now: Clock

    def __post_init__(self) -> None:
        self._airflow = self.client.airflow
        self.decisions = Decisions(self.client)
        self._first_seen: TTLCache[str, float] = TTLCache(math.inf, self.timing.hold, monotonic)

    def watch(self, workers: Workers, known: Mapping[str, datetime], watcher: Watcher) -> None:
        def appeared(snapshot: Snapshot, newest: bool) -> None:
            self._first_seen[snapshot.attempt.key] = monotonic()
            watcher.appeared(snapshot, newest=newest)

        self._watching_since = monotonic()
        self._watch = Watch(self.client, self.timing, self.metrics, dict(known), appeared, watcher.vanished)
        self._watch.start(workers)

    def has_listed_all(self) -> bool:
        return self._watch.has_listed_all

    def note(self, request: Request) -> None:
        self._watch.note(request)

    async def describe(self, snapshot: Snapshot, seen_at: float) -> Arrival | Unrouted | None:
        path = snapshot.attempt.path
        found, tags = await asyncio.gather(self._handoff(path), self._airflow.tags(path.dag_id))
        handoff = read_handoff(found, snapshot)
        route = self.routing.route_for(path.dag_id, path.task_id, tags)
        if not (target := handoff.channel or (route and route.channel)):
            return Unrouted(handoff.obstacle)
        # A clear deletes the XCom. Read the attempt again before assuming that it has no restrictions.
        if handoff.current is None and not await self._still_there(snapshot.attempt):
            return None
        return Arrival(await self._build(snapshot, handoff, target, tags, seen_at), handoff.message, handoff.mention)

    async def rebuild(self, origin: Origin, channel: str) -> Request:
        attempt, now = origin.attempt, self.now()
        found = await self._handoff(attempt.path)
        if seen := await self._still_there(attempt):
            tags = await self._airflow.tags(attempt.path.dag_id)
            return await self._build(seen, read_handoff(found, seen), channel, tags, now)
        # Airflow keeps nothing of it, so its restrictions are unknown.
        question = Question(subject=origin.subject, options=("",))
        remnant = Snapshot(attempt=attempt, state=None, waiting=False, question=question)
        hidden = HandoffFacts(restrictions=(Rules(link_only=True),))
        return new_request(remnant, hidden, target=channel, tags=(), starter=None, airflow_renews=True, seen_at=now)

    async def read(self, request: Request) -> Request:
        seen, earlier = await self.client.read(request.path), None
        if not request.outcome and not (isinstance(seen, Snapshot) and seen.attempt.id == request.attempt.id):
            earlier = await self.client.earlier_response(request.attempt)
        latest = observe(request, seen, self.now(), earlier)
        if isinstance(seen, Snapshot) and seen.attempt.key == request.key and seen.response:
            await self._record_late(request, seen.response)
            return await self._with_guard_record(latest, request.outcome)
        return latest

    async def _with_guard_record(self, request: Request, known: Outcome | None) -> Request:
        """Read once for each answer given in Airflow, and only under a rule that turns on who gave it."""
        ended, rules = request.outcome, rules_for(request.terms, self.routing)
        if not (ended and ended.by) or ended.slack_users or (known and (known.at, known.by) == (ended.at, ended.by)):
            return request
        if rules.self_approval and not rules.not_approver_of:
            return request
        return request.but(guard_record=await self.decisions.guard_record(request.attempt, ended.at))

    async def _record_late(self, request: Request, response: Response) -> None:
        """The decision XCom is still to be written if the reply to the answer was lost, or the write failed."""
        sent, attempt = request.sent, request.attempt
        if not sent or not sent.explains(response):
            return
        was_unconfirmed = not (sent.reply or request.outcome)
        if self.decisions.is_owed(attempt) or (
            was_unconfirmed and not await self.decisions.stored_people(attempt, response.at)
        ):
            await self.decisions.record(attempt, sent.answer.options, response.at, deciders(sent, self.routing.people))

    async def has_asked(self, attempt: Attempt) -> bool:
        return await self.client.has_asked(attempt)

    def earliest_answer(self, request: Request) -> float:
        """Before 3.4 an early answer fails the task. A request that an earlier leader saw may be just as new."""
        if self._airflow.server.renews_requests:
            return 0
        return self._first_seen.get(request.key, self._watching_since) + self.timing.hold

    async def answer(
        self, request: Request, sent: Sent, as_user: tuple[str, str] | None, still_safe: Callable[[], bool]
    ) -> Response:
        email = sent.who and sent.who.email
        audit = {"slack_user": ",".join(sent.users)} | ({"slack_email": email} if email else {})
        people = deciders(sent, self.routing.people)
        return await self.client.answer(
            request.attempt,
            sent.answer,
            person=as_user,
            audit=audit,
            still_safe=still_safe,
            people=people,
            record=lambda taken: self.decisions.record(request.attempt, sent.answer.options, taken.at, people),
        )

    async def approvers_of(self, request: Request, task_ids: Sequence[str]) -> tuple[Who, ...] | None:
        return await self.decisions.approvers_of(request.path, task_ids)

    def links(self, request: Request | Origin) -> Links:
        from_notifier = request.base_url if isinstance(request, Request) else None
        failed = request.run.failed_task if isinstance(request, Request) and request.run else None
        return links(self.public_url or from_notifier or self.url, request.attempt.path, failed)

    async def _still_there(self, attempt: Attempt) -> Snapshot | None:
        seen = await self.client.read(attempt.path)
        return seen if isinstance(seen, Snapshot) and seen.attempt.key == attempt.key else None

    async def _handoff(self, path: TaskPath) -> tuple[object, datetime] | None:
        try:
            return await self.client.handoff(path)
        except AirflowMisconfigured as error:
            log.error("the hand-off cannot be read, so the card is link-only", error=str(error))
            return None, datetime.fromtimestamp(self.now(), UTC)

    async def _build(
        self, snapshot: Snapshot, handoff: HandoffFacts, target: str, tags: tuple[str, ...], seen_at: float
    ) -> Request:
        starter = await self._airflow.starter(snapshot.attempt.path)
        return await asyncio.to_thread(
            new_request,
            await self.client.with_masked_copies(snapshot),
            handoff,
            target=target,
            tags=tags,
            starter=starter,
            airflow_renews=self._airflow.server.renews_requests,
            seen_at=seen_at,
        )
