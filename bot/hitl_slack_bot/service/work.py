"""How background work is run: failures are logged and counted, and never end a loop."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import structlog

from hitl_slack_bot.airflow import AirflowError
from hitl_slack_bot.core.snapshot import TaskPath
from hitl_slack_bot.service.vitals import Vitals
from hitl_slack_bot.slack.api import SlackError
from hitl_slack_bot.store.database import StoreError
from hitl_slack_bot.store.lease import LeaseLost

log = structlog.get_logger()

OUTAGES = (AirflowError, SlackError, StoreError, LeaseLost)
"""Failures that are to be expected, and whose message says all there is to say."""

_LONGEST_BACKOFF = 30
_LONGEST_TURN = 600


def monotonic() -> float:
    """For measuring waits, which the time of day cannot: it can be set forward or back."""
    return asyncio.get_running_loop().time()


def about(path: TaskPath) -> None:
    """Puts the request on every log line until the current piece of work ends."""
    structlog.contextvars.bind_contextvars(dag=path.dag_id, run=path.run_id, task=path.task_id, index=path.map_index)


@dataclass
class Guard:
    failed: bool = False


class Workers:
    """Tasks that end together."""

    def __init__(self, vitals: Vitals) -> None:
        self._vitals = vitals
        self._tasks: set[asyncio.Task[None]] = set()
        self.stopped = False

    @contextmanager
    def guarded(self, name: str) -> Iterator[Guard]:
        structlog.contextvars.clear_contextvars()
        result = Guard()
        try:
            yield result
        except Exception as error:
            result.failed = True
            self._vitals.errors.labels(name).inc()
            if isinstance(error, OUTAGES):
                log.warning(f"{name} failed", error=str(error) or type(error).__name__)
            else:
                log.exception(f"{name} failed")

    def start(self, name: str, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        async def run() -> None:
            with self.guarded(name):
                await work()

        if not self.stopped:
            self._tasks.add(task := asyncio.create_task(run(), name=name))
            task.add_done_callback(self._tasks.discard)

    def every(
        self, seconds: float, name: str, turn: Callable[[], Awaitable[object]], wake: asyncio.Event | None = None
    ) -> None:
        """Runs `turn` now and then again after each pause, which `wake` cuts short."""

        async def loop() -> None:
            failures = 0
            try:
                while True:
                    self._vitals.expect_turn(name, max(seconds, _LONGEST_BACKOFF) + _LONGEST_TURN)
                    if wake:
                        wake.clear()
                    with self.guarded(name) as result:
                        await turn()
                    failures = failures + 1 if result.failed else 0
                    await _pause(max(seconds, min(failures, 5)), None if failures else wake)
            finally:
                self._vitals.expect_turn(name, None)

        self.start(name, loop)

    async def stop(self, grace: float = 0) -> None:
        self.stopped = True
        if grace and self._tasks:
            await asyncio.wait(self._tasks, timeout=grace)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _pause(seconds: float, wake: asyncio.Event | None) -> None:
    if wake is None:
        await asyncio.sleep(seconds)
        return
    timer = asyncio.get_running_loop().call_later(seconds, wake.set)
    try:
        await wake.wait()
    finally:
        timer.cancel()


class Lanes:
    """Keys to work on: one at a time in a lane, and lanes side by side, so that a slow lane holds up no other.

    The work gives None when it is done, or the seconds after which it wants the key again. If it raises, it gets the
    key again after a growing pause.
    """

    def __init__(self, workers: Workers, name: str, work: Callable[[str, Any], Awaitable[float | None]]) -> None:
        self._workers = workers
        self._name = name
        self._work = work
        self._lanes: dict[Hashable, OrderedDict[str, None]] = {}
        self._resting: dict[str, asyncio.TimerHandle] = {}
        self._failures: dict[str, int] = {}
        self._held: dict[str, int] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._held or key in self._resting

    def __len__(self) -> int:
        return len(self._held) + len(self._resting)

    def put(self, lane: Hashable, key: str) -> None:
        if timer := self._resting.pop(key, None):
            timer.cancel()
        if lane not in self._lanes:
            self._lanes[lane] = OrderedDict()
            self._workers.start(self._name, lambda: self._drain(lane))
        if key not in self._lanes[lane]:
            self._lanes[lane][key] = None
            self._held[key] = self._held.get(key, 0) + 1

    async def _drain(self, lane: Hashable) -> None:
        queue = self._lanes[lane]
        while queue:
            key, _ = queue.popitem(last=False)
            again = None
            with self._workers.guarded(self._name) as result:
                again = await self._work(key, lane)
            if result.failed:
                self._failures[key] = self._failures.get(key, 0) + 1
                again = min(2 ** (min(self._failures[key], 10) - 1), _LONGEST_BACKOFF)
            else:
                self._failures.pop(key, None)
            if left := self._held.pop(key) - 1:
                self._held[key] = left
            if again is not None and key not in self._resting:
                self._resting[key] = asyncio.get_running_loop().call_later(again, self.put, lane, key)
        del self._lanes[lane]


class Locks:
    """One lock for each key, kept only while it is in use."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def __call__(self, key: str) -> AsyncIterator[None]:
        async with self._locks.setdefault(key, asyncio.Lock()):
            yield
