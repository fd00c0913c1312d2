"""One of the Airflows that the bot serves."""

from dataclasses import dataclass

from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.snapshot import SourceKind
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.runtime.timing import Clock, Timing
from hitl_slack_bot.sources.airflow import AirflowClient
from hitl_slack_bot.sources.dispatch import Dispatcher
from hitl_slack_bot.sources.hitl.client import HitlClient
from hitl_slack_bot.sources.hitl.source import HitlSource
from hitl_slack_bot.sources.review_chat.source import ReviewChatSource
from hitl_slack_bot.sources.source import Source


@dataclass(frozen=True)
class Deployment:
    client: AirflowClient
    url: str
    public_url: str | None = None

    def source(self, routing: Routing, timing: Timing, metrics: Metrics, now: Clock) -> Source:
        """Of all that it asks. `routing` is this deployment's own."""
        self.client.routing = routing
        hitl = HitlSource(HitlClient(self.client), routing, self.url, self.public_url, timing, metrics, now)
        by_kind: dict[SourceKind, Source] = {"hitl": hitl, "review_chat": ReviewChatSource.beside(hitl)}
        return Dispatcher([*by_kind.values()], lambda attempt: by_kind[attempt.kind])
