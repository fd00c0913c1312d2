"""The rules in force for one request: the strictest of its route's and each notifier's."""

from dataclasses import dataclass, field
from functools import cached_property

from hitl_slack.rules import Part, Rules, earlier_tasks, strictest
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.request import Terms
from hitl_slack_bot.core.routes import Route, Routing


@dataclass(frozen=True, kw_only=True)
class Policy(Rules):
    route: Route | None
    routing: Routing = field(compare=False, repr=False)
    as_person: bool
    escalated: bool
    is_removed: bool = False
    layers: tuple[Rules, ...]
    """The route's rules, then each notifier's."""

    @cached_property
    def regular_approvers(self) -> list[tuple[str, ...]]:
        """Whom the route names, deputies aside, and whom the route that includes it does."""
        return self.route.approver_lists() if self.route else []

    @cached_property
    def approver_lists(self) -> list[tuple[str, ...]]:
        """A person must be on each of them. A notifier's sign-off asks for more votes, and admits nobody."""
        of_route = self.route.approver_lists(with_deputies=self.escalated) if self.route else []
        of_notifiers = (layer.approvers for layer in self.layers if not isinstance(layer, Route))
        return [*of_route, *(names for names in of_notifiers if names is not None)]

    @cached_property
    def sign_offs(self) -> list[dict[str, Part]]:
        """Parts by id, for each layer that has any. Each sign-off must be met on its own."""
        return [
            {f"{number}:{part.name}": part for part in layer.sign_off}
            for number, layer in enumerate(self.layers)
            if layer.sign_off
        ]

    def signers(self, id: str, part: Part) -> tuple[str, ...]:
        """A route's own `deputies` stand in for any of its parts or its teams', and for none of a notifier's."""
        layer = self.layers[int(id.partition(":")[0])]
        of_route = layer.stand_ins if isinstance(layer, Route) else ()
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
        if question.is_sent_back_by(options):
            return True
        return self.reason == "always" or (self.reason == "reject" and question.is_rejected_by(options))

    def asks_reason(self, question: Question, options: tuple[str, ...]) -> bool:
        return self.needs_reason(question, options) or question.takes_reason(options)


def rules_for(terms: Terms, routing: Routing) -> Policy:
    routing = routing.of(terms.deployment)
    route = routing.route_for(terms.dag_id, terms.task_id, terms.tags)
    layers = (*(route or Route()).layers, *terms.restrictions)
    rules = strictest(layers)
    # The route's layers make one list, as they do for the guard.
    lists = strictest((route or Route()).layers)["not_approver_of"], *(r.not_approver_of for r in terms.restrictions)
    rules["not_approver_of"] = tuple(dict.fromkeys(id for each in lists for id in earlier_tasks(each, terms.task_id)))
    rules["link_only"] |= terms.hidden_by is not None
    escalated = terms.escalated and route is not None and route.escalate_after is not None
    rules["is_removed"] = routing.is_removed
    return Policy(
        route=route,
        routing=routing,
        as_person=routing.answer_as == "person",
        escalated=escalated,
        layers=layers,
        **rules,
    )
