"""Follows the runs that answers let go on, and the pausing of DAGs.

A round lists the runs that have ended and the DAGs that are paused, whichever they are, so its cost does not grow with
the number followed. It also reads one followed run directly, which finds those that were deleted or cleared.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from hitl_slack_bot.core.events import RunEnded
from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.core.request import Outcome, Request, RunStatus
from hitl_slack_bot.core.runs import RunDetails, RunId, differs, is_followed, is_news
from hitl_slack_bot.core.snapshot import TaskPath, key_suffix
from hitl_slack_bot.features.runs.listings import EndedRunsFeed, PausedDags
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.runtime.queues import Lanes
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.sources.runs import Runs
from hitl_slack_bot.store.store import Store
from hitl_slack_bot.tracking.recorder import Recorder
from hitl_slack_bot.tracking.tracker import Tracker

_READ_UNTIL = "runs read until"
"""The fact that lets the next leader go on where this one stopped."""


@dataclass(frozen=True, slots=True)
class _Watched:
    """What a round needs of a request, so that it reads from the store only those that change."""

    path: TaskPath
    attempt: str
    seen_at: float
    thread: str
    paused: bool
    status: RunStatus | None
    outcome: Outcome | None
    hides_choice: bool
    """It is link-only, and its answer may have picked a branch."""

    @property
    def run(self) -> RunId:
        return self.path.dag_id, self.path.run_id


@dataclass
class RunFollower:
    deployment: str
    runs: Runs
    store: Store
    transactions: Transactions
    tracker: Tracker
    recorder: Recorder
    access: Access
    workers: Workers
    now: Clock

    def __post_init__(self) -> None:
        self._began = self.now()
        self._read_until = _READ_UNTIL + key_suffix(self.deployment)
        self._watched: dict[str, _Watched] = {}
        self._newest_attempts: dict[TaskPath, tuple[float, str]] = {}
        self._is_loaded = False
        self._earliest_new = inf
        self._stored_since: float | None = None
        self._last_checked: RunId = ("", "")
        self._feed, self._paused_dags = EndedRunsFeed(self.runs), PausedDags(self.runs)
        self._paused: frozenset[str] = frozenset()
        self._changes: dict[str, tuple[RunId, RunStatus, list[str]]] = {}
        self._pauses = Lanes(self.workers, "runs", self._set_paused)
        self._reports = Lanes(self.workers, "runs", self._report)
        self._superseded = Lanes(self.workers, "runs", self._stop_following)

    def start(self, every: float) -> None:
        self.recorder.subscribers.append(self._note)
        self.workers.every(every, "runs", self._round)

    def _note(self, request: Request) -> None:
        if request.terms.deployment != self.deployment:
            return
        self._note_attempt(request)
        was, outcome = self._watched.get(request.key), request.outcome
        if outcome and not is_followed(request.run, self.now()):
            self._watched.pop(request.key, None)
            return
        self._watched[request.key] = self._to_watch(request)
        if outcome and not (was and was.status):
            # The run may have ended before the bot learned of the answer.
            self._earliest_new = min(self._earliest_new, outcome.at)

    def _note_attempt(self, request: Request) -> None:
        attempt = request.seen_at, request.attempt.id
        self._newest_attempts[request.path] = max(attempt, self._newest_attempts.get(request.path, attempt))

    def _to_watch(self, request: Request) -> _Watched:
        outcome = request.outcome and request.outcome.but(answer=None, votes=())
        may_branch = outcome is not None and not request.question.is_approval
        return _Watched(
            request.path,
            request.attempt.id,
            request.seen_at,
            request.thread,
            request.paused,
            request.run,
            outcome,
            hides_choice=may_branch and self.recorder.cards.of(request).rules.link_only,
        )

    async def _load(self) -> None:
        async for request in self.store.requests.open_or_followed(self.deployment):
            self._note_attempt(request)
            if not request.outcome or is_followed(request.run, self.now()):
                self._watched.setdefault(request.key, self._to_watch(request))
        answered = [each.outcome.at for each in self._watched.values() if each.outcome]
        stored = (await self.store.facts()).get(self._read_until)
        self._stored_since = float(stored) if stored else None
        if answered:
            self._feed.rewind(self._stored_since or min(answered))
        self._is_loaded = True

    async def _round(self) -> None:
        if not self._is_loaded:
            await self._load()
        followed: dict[RunId, list[str]] = defaultdict(list)
        newest, self._newest_attempts = self._newest_attempts, {}
        for key, each in list(self._watched.items()):
            seen_at, attempt = newest.get(each.path, (0, ""))
            if each.status and seen_at > each.seen_at and attempt != each.attempt:
                del self._watched[key]
                self._superseded.put("", key)
            elif is_followed(each.status, self.now()):
                followed[each.run].append(key)
            elif each.outcome:
                del self._watched[key]
        await self._look_at_runs(followed)
        if self._watched and (paused := await self._paused_dags.read()) is not None:
            self._paused = paused
            for key, each in self._watched.items():
                if each.paused != (each.run[0] in paused):
                    self._pauses.put("", key)

    async def _look_at_runs(self, followed: dict[RunId, list[str]]) -> None:
        if not followed:
            self._feed.since = None
        elif self._earliest_new < inf:
            self._feed.rewind(self._earliest_new)
            self._earliest_new = inf
        # Not while reports are queued, which a crash would lose.
        if self._feed.since != self._stored_since and not self._reports:
            await self.transactions.remember(self._read_until, str(self._feed.since or ""))
            self._stored_since = self._feed.since
        if not followed:
            return
        for run, status in (await self._feed.read()).items():
            self._compare(run, status, followed.get(run, []))
        run = self._last_checked = min(followed, key=lambda each: (each <= self._last_checked, each))
        self._compare(run, await self.runs.status(run), followed[run])

    def _behind(self, status: RunStatus, keys: list[str]) -> dict[str, _Watched]:
        return {key: each for key in keys if (each := self._watched.get(key)) and differs(each.status, status)}

    def _compare(self, run: RunId, status: RunStatus, keys: list[str]) -> None:
        if self._behind(status, keys):
            self._changes["/".join(run)] = run, status, keys
            self._reports.put("", "/".join(run))

    async def _set_paused(self, key: str, _: object) -> None:
        async with self.tracker.locked(key) as request:
            if request is None:
                self._watched.pop(key, None)
            else:
                new = request.but(paused=request.path.dag_id in self._paused)
                await self.recorder.record(request, new, urgency=Urgency.SPARE)

    async def _stop_following(self, key: str, _: object) -> None:
        """Its task has asked again, so what the run does next comes of another answer."""
        async with self.tracker.locked(key) as request:
            if request and request.run:
                await self.recorder.record(request, request.but(run=None), urgency=Urgency.SPARE)

    async def _report(self, name: str, _: object) -> None:
        if (change := self._changes.get(name)) is None:
            return
        run, status, keys = change
        behind = self._behind(status, keys)
        # A run that changes after it had ended was cleared, perhaps with the task that asked.
        was_cleared = any(each.status and each.status.state != "running" for each in behind.values())
        details = await self.runs.details(run) if behind and (status.state == "failed" or was_cleared) else None
        status = details.explain(status) if details else status
        of_run = [self._watched[key] for key in keys if key in self._watched]
        if any(each.hides_choice for each in of_run):
            # On any card of the run, the task's name could give away the branch.
            status = status.but(failed_task=None)
        approvers: dict[str, set[str]] = defaultdict(set)
        told: dict[str, set[str]] = defaultdict(set)
        for each in of_run if status.state == "failed" else ():
            if details and each.outcome:
                approvers[each.thread] |= await self._who_answered(each.outcome)
                told[each.thread].update(details.told_already(each.path, each.outcome))
        for key, each in behind.items():
            await self._record(key, status, details, frozenset(approvers[each.thread] - told[each.thread]))
        if self._changes[name] is change:
            del self._changes[name]

    async def _record(self, key: str, status: RunStatus, details: RunDetails | None, approvers: frozenset[str]) -> None:
        async with self.tracker.locked(key) as request:
            if request and request.outcome and request.outcome.task == "running" and status.state != "running":
                request = await self.tracker.refresh(request)
            if request is None:
                self._watched.pop(key, None)
            if request is None or request.run is None:
                return
            # If the task was cleared, or this is another Airflow, it is no longer this answer's run.
            is_own = not details or request.attempt.id in details.attempts
            if request.draft_number and not is_own:
                # A run's list of requests leaves out review chats.
                is_own = await self.tracker.source.has_asked(request.attempt)
            new = request.but(run=status if is_own else None)
            if new.run and new.run.failed_task:
                # Only open requests have their tags kept up to date, and today's route says if the task may be named.
                new = await self.access.with_current_tags(new)
            await self.recorder.record(request, new, *await self._news(new, approvers), urgency=Urgency.SPARE)

    async def _news(self, request: Request, approvers: frozenset[str]) -> list[RunEnded]:
        if not (request.run and (ended_at := request.run.ended_at) and is_news(request, self.now())):
            return []
        starters = await self.recorder.starters(self.recorder.cards.of(request))
        return [RunEnded(approvers, starters, ended_at if ended_at < self._began else None)]

    async def _who_answered(self, outcome: Outcome) -> frozenset[str]:
        if outcome.by and not outcome.slack_users:
            return await self.access.accounts(self.deployment).in_slack("id", outcome.by.id)
        return frozenset(outcome.slack_users)
