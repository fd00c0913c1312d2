"""A cache for lookups, in which callers that ask at the same time share one call."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from cachetools import TTLCache

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memo(Generic[K, V]):
    def __init__(self, load: Callable[[K], Coroutine[Any, Any, V]], seconds: float, size: int = 4_096) -> None:
        self._load = load
        self._cache: TTLCache[K, asyncio.Task[V]] = TTLCache(size, seconds, lambda: asyncio.get_running_loop().time())

    async def __call__(self, key: K) -> V:
        if (task := self._cache.get(key)) is None:
            task = self._cache[key] = asyncio.create_task(self._load(key))
            task.add_done_callback(lambda done: self._drop_failure(key, done))
        # One caller's cancellation must not fail the others.
        return task.result() if task.done() else await asyncio.shield(task)

    def _drop_failure(self, key: K, task: asyncio.Task[V]) -> None:
        if (task.cancelled() or task.exception()) and self._cache.get(key) is task:
            del self._cache[key]
