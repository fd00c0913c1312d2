"""How background work is run: failures are logged and counted, and never end a loop."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

import structlog

from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.core.snapshot import Attempt
from hitl_slack_bot.runtime.metrics import Metrics

log = structlog.get_logger()

LONGEST_BACKOFF = 30
_LONGEST_ITERATION = 600


def log_context(attempt: Attempt) -> None:
    """Puts the request on every log line until the current piece of work ends."""
    path = attempt.path
    structlog.contextvars.bind_contextvars(dag=path.dag_id, run=path.run_id, task=path.task_id, index=path.map_index)
    _log_airflow(attempt.deployment)


def _log_airflow(name: str) -> None:
    if name:
        structlog.contextvars.bind_contextvars(airflow=name)


@dataclass
class _Result:
    failed: bool = False


class Workers:
    """A group of background tasks that are stopped together."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopped = asyncio.Event()
        self.airflow = ""

    def of(self, airflow: str) -> "Workers":
        """The same group, for work whose log lines and loops are told apart by a deployment's name."""
        view = copy(self)
        view.airflow = airflow
        return view

    def expect_iteration(self, loop: str, within: float | None) -> None:
        self._metrics.expect_iteration(f"{loop} ({self.airflow})" if self.airflow else loop, within)

    @contextmanager
    def guarded(self, name: str) -> Iterator[_Result]:
        structlog.contextvars.clear_contextvars()
        _log_airflow(self.airflow)
        result = _Result()
        try:
            yield result
        except Exception as error:
            result.failed = True
            self._metrics.errors.labels(name).inc()
            if isinstance(error, Outage):
                log.warning(f"{name} failed", error=str(error) or type(error).__name__)
            else:
                log.exception(f"{name} failed")

    def start(self, name: str, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        async def run() -> None:
            with self.guarded(name):
                await work()

        if not self._stopped.is_set():
            self._tasks.add(task := asyncio.create_task(run(), name=name))
            task.add_done_callback(self._tasks.discard)

    def every(
        self, seconds: float, name: str, work: Callable[[], Awaitable[object]], wake: asyncio.Event | None = None
    ) -> None:
        """Runs `work` now and then again after each pause, which `wake` cuts short."""

        async def loop() -> None:
            failures = 0
            try:
                while True:
                    self.expect_iteration(name, max(seconds, LONGEST_BACKOFF) + _LONGEST_ITERATION)
                    if wake:
                        wake.clear()
                    with self.guarded(name) as result:
                        await work()
                    failures = failures + 1 if result.failed else 0
                    await _pause(max(seconds, min(failures, 5)), None if failures else wake)
            finally:
                self.expect_iteration(name, None)

        self.start(name, loop)

    async def stop(self, grace: float = 0) -> None:
        self._stopped.set()
        if grace and self._tasks:
            await asyncio.wait(self._tasks, timeout=grace)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _pause(seconds: float, wake: asyncio.Event | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await (wake or asyncio.Event()).wait()
