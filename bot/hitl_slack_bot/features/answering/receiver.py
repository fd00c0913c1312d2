"""Takes clicks on any replica. A click is stored before it is acknowledged."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import structlog

from hitl_slack_bot.core.audit import audit_record
from hitl_slack_bot.core.click import Click, Place
from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.store.database import StoreError
from hitl_slack_bot.store.store import Store
from hitl_slack_bot.tracking.auditor import Auditor

log = structlog.get_logger()

# Slack waits 3 s for an acknowledgement.
_STORE_WITHIN = 2.5


@dataclass
class ClickReceiver:
    store: Store
    auditor: Auditor
    access: Access
    cards: Cards
    metrics: Metrics
    clicked: asyncio.Event
    """Wakes the queue, if this replica leads."""
    redraw_list: Callable[[str, Place], None]
    now: Clock

    async def receive(self, user: str, key: str, place: Place, **meaning: Any) -> bool:
        """Whether the click is stored. If not, the caller tells the person."""
        click = Click(id=uuid4().hex, key=key, user=user, at=self.now(), place=place, **meaning)
        is_stored = await self._in_time(self.store.clicks.add([click])) is not None
        if is_stored and place.surface != "card":
            self.redraw_list(user, place)
        return is_stored

    async def receive_batch(self, user: str, batch_id: str, reason: str | None) -> bool | None:
        """Stores a click for each request of a bulk answer. False if that was done before; None if it failed."""
        return await self._in_time(self.store.clicks.confirm_batch(batch_id, user, self.now(), reason))

    async def _in_time(self, write: Awaitable[object]) -> bool | None:
        try:
            async with asyncio.timeout(_STORE_WITHIN):
                written = await write
        except (StoreError, TimeoutError) as error:
            self.metrics.errors.labels("click").inc()
            log.error("a click could not be stored", error=str(error) or "the database is too slow")
            return None
        self.clicked.set()
        return bool(written)

    async def early_refusal(self, request: Request, user: str, *, rejecting: bool) -> Note | None:
        """Why this person may not send the form that they are opening. None in an outage: it is checked when sent."""
        try:
            eligibility = await self.access.eligibility(request.terms, user)
            if (note := eligibility.refusal(rejecting=rejecting)) is None:
                return None
            record = audit_record(request, "refused", self.now(), reason=note.text, **eligibility.who.model_dump())
            await self.auditor.add_alone(self.cards.of(request), record)
        except Outage:
            return None
        return self.cards.of(request).concerning(note)
