"""The rules in force for one request: the strictest of its route's and each notifier's."""

from dataclasses import dataclass
from functools import cached_property

from hitl_slack.rules import Part, Rules, strictest
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.request import Terms
from hitl_slack_bot.core.routes import Route, Routing


@dataclass(frozen=True, kw_only=True)
class Policy(Rules):
    route: Route | None
    as_person: bool
    escalated: bool
    layers: tuple[Rules, ...]
    """The route's rules, then each notifier's."""

    @cached_property
    def regular_approvers(self) -> list[tuple[str, ...]]:
        """Whom the route names, deputies aside, and whom the route that includes it does."""
        return [names for layer in self.layers if isinstance(layer, Route) and (names := _named(layer)) is not None]

    @cached_property
    def approver_lists(self) -> list[tuple[str, ...]]:
        """A person must be on each of them. A notifier's sign-off asks for more votes, and admits nobody."""
        lists = (_named(each, self.escalated) if isinstance(each, Route) else each.approvers for each in self.layers)
        return [names for names in lists if names is not None]

    @cached_property
    def sign_offs(self) -> list[dict[str, Part]]:
        """Parts by id, for each layer that has any. Each sign-off must be met on its own."""
        return [
            {f"{number}:{part.name}": part for part in layer.sign_off}
            for number, layer in enumerate(self.layers)
            if layer.sign_off
        ]

    def signers(self, id: str, part: Part) -> tuple[str, ...]:
        """A route's own `deputies` stand in for any of its parts, and for none of a notifier's."""
        layer = self.layers[int(id.partition(":")[0])]
        of_route = layer.deputies if isinstance(layer, Route) else ()
        return (*part.approvers, *part.deputies, *of_route) if self.escalated else part.approvers

    @property
    def names(self) -> set[str]:
        """Every person and group that may have a say."""
        in_parts = (self.signers(*part) for parts in self.sign_offs for part in parts.items())
        return {name for names in (*self.approver_lists, *in_parts) for name in names}

    @property
    def people_needed(self) -> int:
        return max([self.approvals, *(sum(part.approvals for part in parts.values()) for parts in self.sign_offs)])

    def needs_reason(self, question: Question, options: tuple[str, ...]) -> bool:
        return self.reason == "always" or (self.reason == "reject" and question.is_rejected_by(options))

    def asks_reason(self, question: Question, options: tuple[str, ...]) -> bool:
        return self.needs_reason(question, options) or question.takes_reason(options)


def _named(route: Route, with_deputies: bool = False) -> tuple[str, ...] | None:
    if route.approvers is None and not route.sign_off:
        return None
    names = (*(route.approvers or ()), *(name for part in route.sign_off for name in part.approvers))
    deputies = (*route.deputies, *(name for part in route.sign_off for name in part.deputies))
    return (*names, *deputies) if with_deputies else names


def rules_for(terms: Terms, routing: Routing) -> Policy:
    route = routing.route_for(terms.dag_id, terms.task_id, terms.tags)
    layers = (*(route or Route()).layers, *terms.restrictions)
    rules = strictest(layers)
    rules["link_only"] |= terms.hidden_by is not None
    escalated = terms.escalated and route is not None and route.escalate_after is not None
    return Policy(route=route, as_person=routing.answer_as == "person", escalated=escalated, layers=layers, **rules)
