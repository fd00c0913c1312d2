"""Where a request's card belongs under today's routes, and whether it may show the body there."""

from enum import Enum, auto

from hitl_slack_bot.core.request import Request, group_of
from hitl_slack_bot.core.routes import Routing, UnreadableRoutes
from hitl_slack_bot.core.rules import Policy, rules_for


def wanted_target(request: Request, rules: Policy) -> str | None:
    """None when the request came by a route, and no route gives it a channel any more; or its routes cannot be read."""
    if rules.is_removed or isinstance(rules.route, UnreadableRoutes):
        return None
    if not request.routed:
        return request.target
    return rules.route.channel if rules.route else None


def is_misplaced(request: Request, rules: Policy) -> bool:
    return wanted_target(request, rules) != request.target


class Move(Enum):
    """How the channel that the route names differs from the one that the card is in."""

    NONE = auto()
    """It is the same channel, perhaps by another name."""
    TO_PRIVATE = auto()
    BETWEEN_PUBLIC = auto()
    TO_PUBLIC = auto()
    UNKNOWN = auto()
    """The route names no channel that the bot is in, or the route itself cannot be told just now."""


def follow_route(request: Request, routing: Routing, move: Move = Move.NONE) -> Request:
    """A card never starts to show a body that it hid: the body appears only on a new card.

    A body that was link-only or in a private channel does not move to a public one, since a route that is misspelt or
    removed lets its requests fall to a laxer one.
    """
    terms = request.terms
    rules = rules_for(terms.but(hidden_by=None), routing)
    target, hidden_by = wanted_target(request, rules), terms.hidden_by
    if target is None or move is Move.UNKNOWN:
        hidden_by = "rule" if rules.link_only else hidden_by or "no_route"
        return request.but(terms=terms.but(hidden_by=hidden_by))
    stays_hidden = move is Move.TO_PUBLIC or (hidden_by == "rule" and move is not Move.TO_PRIVATE)
    if move is not Move.NONE or hidden_by == "no_route":
        request = moved(request, target)
    return request.but(target=target, terms=terms.but(hidden_by="rule" if rules.link_only or stays_hidden else None))


def moved(request: Request, target: str) -> Request:
    """With a new card. The old one is drawn as a stub from then on."""
    group = group_of(request.attempt, target)
    return request.but(target=target, group=group, moves=request.moves + 1)
