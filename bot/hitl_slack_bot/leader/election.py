"""Picks the replica that leads.

Replicas never compare clocks. One takes over when it has itself seen the lease stand still for its whole length, and
the leader stops acting well before that could have happened.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import structlog

from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.service.bot import Bot
from hitl_slack_bot.service.work import Workers
from hitl_slack_bot.store.database import StoreError
from hitl_slack_bot.store.lease import Heartbeat

log = structlog.get_logger()

_TRUSTED_SHARE = 2 / 3
_BEATS_PER_LEASE = 8
_GRACE = 6


class Election:
    def __init__(self, bot: Bot, lead: Callable[[Term], None]) -> None:
        self._bot = bot
        self._lead = lead
        self._workers = Workers(bot.vitals)
        self._seen: tuple[Heartbeat, float] | None = None
        self.term: Term | None = None

    def start(self) -> None:
        self._workers.every(self._bot.timing.lease / _BEATS_PER_LEASE, "lease", self._turn)

    async def stop(self) -> None:
        await self._workers.stop()
        await self._step_down()

    async def _turn(self) -> None:
        lease, length = self._bot.store.lease, self._bot.timing.lease
        if self.term and not self.term.is_valid():
            await self._step_down()
        asked_at = asyncio.get_running_loop().time()
        if self.term:
            renewed = await lease.renew(self.term.holder)
            self.term.valid_until = asked_at + length * _TRUSTED_SHARE if renewed else 0
            return
        heartbeat = await lease.heartbeat()
        if self._seen is None or self._seen[0] != heartbeat:
            self._seen = heartbeat, asyncio.get_running_loop().time()
        if heartbeat.holder is not None and asked_at - self._seen[1] < length:
            return
        term = Term(self._bot)
        if await lease.take(term.holder, heartbeat):
            term.valid_until = asked_at + length * _TRUSTED_SHARE
            self.term = term
            self._bot.vitals.leader.set(1)
            log.info("leading")
            self._lead(term)

    async def _step_down(self) -> None:
        if (term := self.term) is None:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(term.finish_effects(), _GRACE)
        term.valid_until = 0
        await term.workers.stop()
        self.term = None
        self._bot.vitals.leader.set(0)
        log.info("no longer leading")
        # If this fails the lease runs out by itself.
        with suppress(StoreError, TimeoutError):
            await asyncio.wait_for(self._bot.store.lease.release(term.holder), 1)
