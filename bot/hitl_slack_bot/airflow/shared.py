"""A short-lived cache whose concurrent callers share one call."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from cachetools import TTLCache

T = TypeVar("T")


class SharedCalls(Generic[T]):
    def __init__(self, seconds: float, clock: Callable[[], float]) -> None:
        self._results: TTLCache[Hashable, T] = TTLCache(1024, seconds, clock)
        self._running: dict[Hashable, asyncio.Task[T]] = {}

    async def get(self, key: Hashable, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        try:
            return self._results[key]
        except KeyError:
            pass
        if key not in self._running:
            self._running[key] = asyncio.create_task(call())
            self._running[key].add_done_callback(lambda task: self._finish(key, task))
        # One caller giving up must not cancel the call for the others.
        return await asyncio.shield(self._running[key])

    async def aclose(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _finish(self, key: Hashable, task: asyncio.Task[T]) -> None:
        del self._running[key]
        if not task.cancelled() and task.exception() is None:
            self._results[key] = task.result()
