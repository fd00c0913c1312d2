"""Takes up changed routes files, on every replica."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.runtime.metrics import Metrics

log = structlog.get_logger()

POLL_EVERY = 2


@dataclass
class Reload:
    routing: Routing
    poll: Callable[[], Routing | None]
    metrics: Metrics

    def __post_init__(self) -> None:
        self._report()

    async def check(self) -> None:
        if new := await asyncio.to_thread(self.poll):
            self.routing.update(new)
            log.info("routes reloaded", routes=len(new.routes))
            self._report()

    def _report(self) -> None:
        self.metrics.routes_problems.set(len(self.routing.problems))
        for problem in self.routing.problems:
            log.error("a routes file is broken, so its last good version, if any, stays in use", problem=problem)


def after_reload(routing: Routing, work: Callable[[], Awaitable[object]]) -> Callable[[], Awaitable[None]]:
    """For a loop: does the work once after each reload, and again until it succeeds."""
    done = routing.version

    async def check() -> None:
        nonlocal done
        if (version := routing.version) != done:
            await work()
            done = version

    return check
