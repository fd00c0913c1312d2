"""Where a request's card belongs under today's routes, and whether it may show the body there."""

from hitl_slack_bot.core.policy import Policy, rules_for
from hitl_slack_bot.core.request import Request, group_of
from hitl_slack_bot.core.routes import Routing


def wanted_target(request: Request, rules: Policy) -> str | None:
    """None when the request came by a route, and no route gives it a channel any more."""
    if not request.routed:
        return request.target
    return rules.route.channel if rules.route else None


def is_misplaced(request: Request, rules: Policy) -> bool:
    return wanted_target(request, rules) != request.target


def follow_route(request: Request, routing: Routing, *, same_channel: bool = True) -> Request:
    """`same_channel` says whether the wanted target is the channel that the card is in, perhaps by another name.

    A card never starts to show a body that it hid. The body appears only on a new card, and not in a channel where a
    rule hid it: a `link_only` route that is removed or misspelt must not publish what was waiting under it.
    """
    terms = request.terms
    rules = rules_for(terms.but(hidden_by=None), routing)
    if (target := wanted_target(request, rules)) is None:
        return request.but(terms=terms.but(hidden_by=terms.hidden_by or "no_route"))
    if not same_channel or terms.hidden_by == "no_route":
        request = moved(request, target)
    hidden_by = "rule" if rules.link_only else request.terms.hidden_by
    return request.but(target=target, terms=terms.but(hidden_by=hidden_by))


def moved(request: Request, target: str) -> Request:
    """With a new card. The old one is drawn as a stub from then on."""
    group = group_of(request.attempt, target)
    return request.but(target=target, group=group, moves=request.moves + 1, terms=request.terms.but(hidden_by=None))
