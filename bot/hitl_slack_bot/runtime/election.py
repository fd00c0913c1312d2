"""Picks the replica that leads.

Replicas never compare clocks. A replica takes over once it has seen no renewal for the lease's whole length, and the
leader stops acting well before that could have happened.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from hitl_slack_bot.runtime.leadership import Leadership
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.runtime.timing import monotonic
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.store.database import StoreError
from hitl_slack_bot.store.lease import Heartbeat, Lease

log = structlog.get_logger()

_TRUSTED_SHARE = 2 / 3
_RENEWALS_PER_LEASE = 8
_FINISH_EFFECTS_WITHIN = 6


class Election:
    def __init__(
        self, lease: Lease, length: float, metrics: Metrics, lead: Callable[[Leadership], Awaitable[None]]
    ) -> None:
        self._lease = lease
        self._length = length
        self._metrics = metrics
        self._lead = lead
        self._workers = Workers(metrics)
        self._seen: tuple[Heartbeat, float] | None = None
        self.leadership: Leadership | None = None

    def start(self) -> None:
        self._workers.every(self._length / _RENEWALS_PER_LEASE, "lease", self._renew_or_take)

    async def stop(self) -> None:
        await self._workers.stop()
        await self._step_down()

    async def _renew_or_take(self) -> None:
        lease, length = self._lease, self._length
        if self.leadership and not self.leadership.is_valid():
            await self._step_down()
        asked_at = monotonic()
        if self.leadership:
            renewed = await lease.renew(self.leadership.holder)
            self.leadership.valid_until = asked_at + length * _TRUSTED_SHARE if renewed else 0
            return
        heartbeat = await lease.heartbeat()
        if self._seen is None or self._seen[0] != heartbeat:
            self._seen = heartbeat, monotonic()
        if heartbeat.holder is not None and asked_at - self._seen[1] < length:
            return
        leadership = Leadership(Workers(self._metrics))
        if await lease.take(leadership.holder, heartbeat):
            leadership.valid_until = asked_at + length * _TRUSTED_SHARE
            self.leadership = leadership
            self._metrics.leader.set(1)
            log.info("leading")
            leadership.workers.start("start", lambda: self._start_leading(leadership))

    async def _start_leading(self, leadership: Leadership) -> None:
        try:
            await self._lead(leadership)
        except Exception:
            # A leader with only some of its loops running would hold the lease and not do the work.
            leadership.resign()
            raise

    async def _step_down(self) -> None:
        if (leadership := self.leadership) is None:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(leadership.finish_effects(), _FINISH_EFFECTS_WITHIN)
        leadership.valid_until = 0
        await leadership.workers.stop()
        self.leadership = None
        self._metrics.leader.set(0)
        log.info("no longer leading")
        # If the release fails, the lease runs out by itself.
        with suppress(StoreError, TimeoutError):
            await asyncio.wait_for(self._lease.release(leadership.holder), 1)
