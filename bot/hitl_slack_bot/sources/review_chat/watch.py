"""Notices reviews that begin, change or end, at a cost that does not grow as finished ones pile up.

Nothing lists sessions, but each draft and each answer rewrites a session's XCom. A poll lists the latest of those
writes, among the runs that can still have a running task. A killed task writes nothing, so a slow sweep looks for it.
"""

import asyncio
import math
from dataclasses import dataclass

from cachetools import LRUCache

from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.snapshot import Attempt
from hitl_slack_bot.runtime.timing import Timing, monotonic
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.sources.review_chat.client import Change, ChatClient
from hitl_slack_bot.sources.source import Watcher

_AT_ONCE = 8
_MOST_REMEMBERED = 20_000
_LOOK_FOR_PROVIDER_EVERY = 300


@dataclass
class Watch:
    client: ChatClient
    routing: Routing
    timing: Timing
    watcher: Watcher

    def __post_init__(self) -> None:
        self.has_listed_all = False
        self._is_installed = False
        self._next_look_for_provider = -math.inf
        self._handled: LRUCache[Change, bool] = LRUCache(_MOST_REMEMBERED)
        self._running: dict[str, Attempt] = {}
        """The tasks that are believed to be in a review, with or without a card."""

    def start(self, workers: Workers) -> None:
        workers.every(self.timing.watch, "review chat watch", self._poll)
        workers.every(self.timing.sweep, "review chat sweep", self._sweep)

    def note(self, request: Request) -> None:
        if request.outcome and not request.awaits_draft:
            self._running.pop(request.key, None)
        else:
            self._running[request.key] = request.attempt
        if request.awaits_draft and request.outcome and request.outcome.has_next_draft:
            self.watcher.vanished(request.key)

    async def _poll(self) -> None:
        # The operator takes no notifier, so only a route can send a review to Slack.
        is_wanted = self.routing.names_a_channel
        if is_wanted and not self._is_installed and monotonic() >= self._next_look_for_provider:
            self._is_installed = await self.client.is_installed()
            self._next_look_for_provider = monotonic() + _LOOK_FOR_PROVIDER_EVERY
        if is_wanted and self._is_installed and (since := await self.client.oldest_active_run()):
            # Oldest first: the next poll stops at the first change that was handled, and must miss none behind it.
            changes = sorted(await self.client.new_changes(since, self._handled), key=lambda change: change.at)
            for start in range(0, len(changes), _AT_ONCE):
                await asyncio.gather(*map(self._report, batch := changes[start : start + _AT_ONCE]))
                self._handled.update(dict.fromkeys(batch, True))
        self.has_listed_all = True

    async def _report(self, change: Change) -> None:
        if (task := await self.client.task_behind(change)) is None:
            return
        if task.state == "running":
            self._running[task.attempt.key] = task.attempt
            self.watcher.appeared(task.snapshot, newest=True)
        else:
            self._report_ended(task.attempt)

    def _report_ended(self, attempt: Attempt) -> None:
        if attempt.key in self._running:
            del self._running[attempt.key]
            self.watcher.vanished(attempt.key)

    async def _sweep(self) -> None:
        by_task: dict[tuple[str, str], list[Attempt]] = {}
        for attempt in self._running.values():
            by_task.setdefault((attempt.path.dag_id, attempt.path.task_id), []).append(attempt)
        for (dag_id, task_id), attempts in by_task.items():
            running = await self.client.running(dag_id, task_id)
            for attempt in attempts:
                if attempt.id not in running:
                    self._report_ended(attempt)
