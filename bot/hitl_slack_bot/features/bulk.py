"""One answer to many indexes of a mapped task. Once confirmed, each is an ordinary click."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from hitl_slack_bot.core import notes
from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.core.click import Batch, Place
from hitl_slack_bot.core.message import Note, Urgency
from hitl_slack_bot.core.wording import named, shorten
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.slack import group
from hitl_slack_bot.slack.blocks import Block
from hitl_slack_bot.store.store import Store

_LISTED = 10
_MOST_INDEXES = 15
_MOST_REASONS = 4
# The confirmation must open within the 3 s of its trigger.
_CHECK_WITHIN = 1


@dataclass
class BulkOffers:
    store: Store
    cards: Cards
    early_refusal: Callable[..., Awaitable[Note | None]]
    now: Clock

    async def offer(self, user: str, thread: str, shape: str, option: int, place: Place) -> Block | Note:
        """The modal in which to confirm, or why there is none."""
        keys = await self.store.requests.alike(thread, shape)
        cards = [self.cards.of(request) for request in await self.store.requests.get_all(keys[:_LISTED])]
        if not cards:
            return notes.NOTHING_LEFT
        first = cards[0].request
        label = first.question.options[option]
        if await self.store.requests.share_terms(thread):
            check = self.early_refusal(first, user, rejecting=first.question.is_rejected_by((label,)))
            with suppress(TimeoutError):
                if note := await asyncio.wait_for(check, _CHECK_WITHIN):
                    return note
        batch = Batch(
            id=uuid4().hex,
            user=user,
            option=option,
            label=label,
            keys=tuple(keys),
            place=place,
            link=cards[0].run_link,
            airflow=cards[0].airflow,
        )
        await self.store.clicks.offer_batch(batch, self.now())
        return group.confirmation(batch, cards)


@dataclass
class BulkReports:
    store: Store
    transactions: Transactions

    async def send(self) -> None:
        for batch in await self.store.clicks.finished_batches():
            note = report(batch, await self.store.audit.of_batch(batch.id))
            # As a direct message: a report of failures must not be missed, and this can be minutes after the click.
            async with self.transactions.begin() as transaction:
                await self.store.clicks.remove_batch(transaction.connection, batch)
                await transaction.message(batch.user, batch.id, note, Urgency.DECISION)


def report(batch: Batch, records: Sequence[AuditRecord]) -> Note:
    results = Counter(record.result for record in records)
    lines = [
        f"“{shorten(batch.label, 100)}”: Airflow has your answer for {results['answered']:,} of {len(batch.keys):,}."
    ]
    if results["voted"]:
        lines.append(f"Your vote is counted on {results['voted']:,}, which need more people.")
    if results["late"]:
        lines.append(f"{results['late']:,} had ended already and were left alone.")
    failed: dict[str, list[int]] = {}
    for record in records:
        if record.result not in ("answered", "voted", "late"):
            failed.setdefault(record.reason or record.result, []).append(record.map_index or 0)
    for reason, indexes in list(failed.items())[:_MOST_REASONS]:
        listed = ", ".join(map(str, sorted(indexes)[:_MOST_INDEXES])) + ("…" if len(indexes) > _MOST_INDEXES else "")
        lines.append(f"{len(indexes):,} not answered (index {listed}): {shorten(reason, 160)}")
    if others := sum(map(len, list(failed.values())[_MOST_REASONS:])):
        lines.append(f"{others:,} not answered for other reasons, which the audit lists.")
    return Note(text=named(batch.airflow, "\n".join(lines)), link=batch.link)
