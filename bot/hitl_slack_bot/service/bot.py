"""The parts of a running bot, handed to everything that does its work."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from hitl_slack_bot.airflow import AirflowClient
from hitl_slack_bot.core.placement import is_misplaced
from hitl_slack_bot.core.policy import rules_for
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.service.access import Access
from hitl_slack_bot.service.channels import Channels
from hitl_slack_bot.service.vitals import Vitals
from hitl_slack_bot.slack.api import SlackApi
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.store.store import Store


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    hold: float = 10
    """Before Airflow 3.4, an answer sooner than this after the task began to wait can fail it."""
    watch: float = 1
    sweep: float = 10
    clicks: float = 0.1
    """How often the leader looks for clicks that other replicas took."""
    due: float = 1
    patrol: float = 5
    review: float = 30
    """How often tags and groups are looked up again for open requests."""
    lease: float = 15
    show_sending: float = 1
    read_back: float = 30
    """How long a PATCH with no reply must stay without effect before it counts as never applied."""
    give_up: float = 300
    """How long every try at a click must fail before it is dropped."""
    keep_requests: float = 30 * 86_400
    keep_audit: float | None = None


@dataclass
class Bot:
    store: Store
    airflow: AirflowClient
    slack: SlackApi
    directory: Directory
    routing: Routing
    airflow_url: str
    public_url: str | None = None
    timing: Timing = field(default_factory=Timing)
    now: Callable[[], float] = time.time

    def __post_init__(self) -> None:
        self.access = Access(self.directory, self.airflow, self.routing)
        self.channels = Channels(self.directory, self.store)
        self.vitals = Vitals()
        self.clicked = asyncio.Event()

    def card(self, request: Request, sending: str | None = None) -> Card:
        base_url = self.public_url or request.base_url or self.airflow_url
        rules = rules_for(request.terms, self.routing)
        return Card(request, replace(rules, hidden=rules.hidden or is_misplaced(request, rules)), base_url, sending)

    async def with_current_tags(self, request: Request) -> Request:
        """A DAG's tags can change at any time, and with them its route."""
        if not self.routing.uses_tags:
            return request
        return request.but(terms=request.terms.but(tags=await self.airflow.tags(request.terms.dag_id)))
