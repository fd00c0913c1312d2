"""Queues and locks by key."""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any
from weakref import WeakValueDictionary

from hitl_slack_bot.core.snapshot import deployment_of
from hitl_slack_bot.runtime.workers import LONGEST_BACKOFF, Workers


def shard(key: str, lanes: int) -> tuple[str, int]:
    """Spreads requests, whose keys begin in hexadecimal, over a fixed number of lanes for each deployment."""
    return deployment_of(key), int(key[0], 16) % lanes


class Lanes:
    """A work queue of keys. Each lane takes one key at a time, and lanes run side by side.

    The work gives None when it is done, or the seconds after which it wants the key again. If it raises, it gets the
    key again after a growing pause.
    """

    def __init__(self, workers: Workers, name: str, work: Callable[[str, Any], Awaitable[float | None]]) -> None:
        self._workers = workers
        self._name = name
        self._work = work
        self._lanes: dict[Hashable, OrderedDict[str, None]] = {}
        self._waiting_to_retry: dict[str, asyncio.TimerHandle] = {}
        self._failures: Counter[str] = Counter()
        self._queued: Counter[str] = Counter()

    def __contains__(self, key: str) -> bool:
        return key in self._queued or key in self._waiting_to_retry

    def __len__(self) -> int:
        return len(self._queued) + len(self._waiting_to_retry)

    def put(self, lane: Hashable, key: str) -> None:
        if timer := self._waiting_to_retry.pop(key, None):
            timer.cancel()
        if lane not in self._lanes:
            self._lanes[lane] = OrderedDict()
            self._workers.start(self._name, lambda: self._drain(lane))
        if key not in self._lanes[lane]:
            self._lanes[lane][key] = None
            self._queued[key] += 1

    async def _drain(self, lane: Hashable) -> None:
        queue = self._lanes[lane]
        while queue:
            key, _ = queue.popitem(last=False)
            again = None
            with self._workers.guarded(self._name) as result:
                again = await self._work(key, lane)
            if result.failed:
                self._failures[key] += 1
                again = min(2 ** (min(self._failures[key], 10) - 1), LONGEST_BACKOFF)
            else:
                self._failures.pop(key, None)
            if left := self._queued.pop(key) - 1:
                self._queued[key] = left
            if again is not None and key not in self._waiting_to_retry:
                self._waiting_to_retry[key] = asyncio.get_running_loop().call_later(again, self.put, lane, key)
        del self._lanes[lane]


class Locks:
    """One lock for each key, kept only while it is in use."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def __call__(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())
