"""A cache for lookups, in which callers that ask at the same time share one call."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from cachetools import TTLCache

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memo(Generic[K, V]):
    """A failure is not kept."""

    def __init__(self, load: Callable[[K], Coroutine[Any, Any, V]], seconds: float, size: int = 4_096) -> None:
        self._load = load
        self._results: TTLCache[K, V] = TTLCache(size, seconds, lambda: asyncio.get_running_loop().time())
        self._loading: dict[K, asyncio.Task[V]] = {}

    async def __call__(self, key: K) -> V:
        with suppress(KeyError):
            return self._results[key]
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load(key))
            self._loading[key].add_done_callback(lambda task: self._finish(key, task))
        # One caller giving up must not cancel the call for the others.
        return await asyncio.shield(self._loading[key])

    async def aclose(self) -> None:
        for task in self._loading.values():
            task.cancel()
        await asyncio.gather(*self._loading.values(), return_exceptions=True)

    def _finish(self, key: K, task: asyncio.Task[V]) -> None:
        del self._loading[key]
        if not task.cancelled() and task.exception() is None:
            self._results[key] = task.result()
