"""A request with the rules and links that it is drawn by."""

from dataclasses import dataclass, replace

from hitl_slack_bot.core.placement import is_misplaced
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.sources.source import Source


@dataclass
class Cards:
    routing: Routing
    source: Source

    def of(self, request: Request) -> Card:
        rules = rules_for(request.terms, self.routing)
        if is_misplaced(request, rules):
            rules = replace(rules, link_only=True)
        return Card(request, rules, self.source.links(request), airflow=self.routing.of(request.terms.deployment).name)
