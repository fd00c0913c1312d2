"""Adds records to the audit, each with its evidence."""

import asyncio
from dataclasses import dataclass
from urllib.parse import urljoin

import structlog
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.core.chain import UNCHAINED, digest
from hitl_slack_bot.core.evidence import rules_text
from hitl_slack_bot.core.policy import slack_names
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.routes import Routing, route_label
from hitl_slack_bot.core.snapshot import deployment_of
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.store.audit import Addition, Span
from hitl_slack_bot.store.store import Store

log = structlog.get_logger()


@dataclass
class Auditor:
    store: Store
    routing: Routing
    airflow_url: str
    """Stands for the Airflow at AIRFLOW_HOST while it has no name."""
    slack_api_url: str

    def __post_init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()
        self._logged: Span | None = None

    async def add(self, connection: AsyncConnection, card: Card | None, record: AuditRecord, key: str = "") -> None:
        """`key` is that of a click on a request that the store does not hold."""
        routing = self.routing.of(deployment_of(card.request.key if card else key))
        record, texts = record.but(deployment=routing.name or self.airflow_url), []
        if card:
            request, link_only = card.request, card.rules.link_only
            shown, rules = request.question.model_dump_json(), rules_text(request, card.rules)
            texts = [rules] if link_only else [rules, shown]
            record = record.but(
                request=request.key,
                route=route_label(card.rules.route),
                values={} if link_only else record.values,
                asked_at=request.waiting_since,
                card=await self._link(connection, request),
                link_only=link_only,
                shown=digest(shown),
                rules=digest(rules),
            )
        other_names = slack_names(record.airflow_user, routing) if record.airflow_user else ()
        await self.store.audit.extend(connection, [Addition(record, texts, other_names)])

    async def add_alone(self, card: Card, record: AuditRecord) -> None:
        """In a transaction of its own, on any replica."""
        # The chain takes one record at a time. A crowd waits here, and leaves the pool's connections to clicks.
        async with self._one_at_a_time, self.store.database.transaction() as connection:
            await self.add(connection, card, record)

    async def log_head(self) -> None:
        """A head that is kept outside the database shows a chain that was later rewritten or shortened."""
        span = await self.store.audit.span()
        if span and span != self._logged and span.head.hash != UNCHAINED:
            log.info("audit chain", head=str(span.head), starts_after=span.base.number)
            self._logged = span

    async def _link(self, connection: AsyncConnection, request: Request) -> str | None:
        """To the card, or else to a mapped task's parent. Slack's own `chat.getPermalink` would cost a call each."""
        refs = await self.store.audit.posted(connection, request.card, request.thread)
        head, card = refs.get(request.thread), refs.get(request.card or "")
        if head is None:
            return None
        link = urljoin(self.slack_api_url, f"/archives/{head.channel_id}/p{(card or head).ts.replace('.', '')}")
        return f"{link}?thread_ts={head.ts}&cid={head.channel_id}" if card and card != head else link
