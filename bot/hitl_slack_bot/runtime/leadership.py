"""One replica's time as the leader."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import uuid4

from hitl_slack_bot.runtime.timing import monotonic
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.store.lease import LeaseLost


class Leadership:
    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self.holder = uuid4().hex
        self.valid_until = 0.0
        self._resigned = False
        self._closing = False
        self._effects = 0
        self._idle = asyncio.Event()

    def resign(self) -> None:
        self._resigned = True

    def is_valid(self) -> bool:
        return not self._resigned and monotonic() < self.valid_until

    @asynccontextmanager
    async def effect(self) -> AsyncIterator[None]:
        """Wraps a write to Slack or Airflow and the record of it, so that a clean stop waits for both."""
        if self._closing or not self.is_valid():
            raise LeaseLost
        self._effects += 1
        try:
            yield
        finally:
            self._effects -= 1
            if not self._effects:
                self._idle.set()

    async def finish_effects(self) -> None:
        self._closing = True
        if self._effects:
            self._idle.clear()
            await self._idle.wait()
