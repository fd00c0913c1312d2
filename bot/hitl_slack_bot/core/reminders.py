"""When a waiting request calls for a reminder."""

from typing import Literal

from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.routes import Route

Stage = Literal["remind", "escalate", "deadline"]

_LONGEST_WARNING = 30 * 60


def schedule(request: Request, route: Route | None) -> list[tuple[float, Stage]]:
    """The reminders still to come, earliest first."""
    if route is None:
        return []
    times: dict[Stage, float] = {}
    if route.remind_after is not None:
        times["remind"] = request.seen_at + route.remind_after
    if route.escalate_after is not None:
        times["escalate"] = request.seen_at + route.escalate_after
    if times and request.deadline is not None:
        times["deadline"] = request.deadline - min((request.deadline - request.seen_at) / 5, _LONGEST_WARNING)
    return sorted((at, stage) for stage, at in times.items() if stage not in request.reminded)


def has_escalated(request: Request, route: Route | None, now: float) -> bool:
    """By the present route's time too, which may be longer than that of the route that sent the escalation."""
    after = route.escalate_after if route else None
    return "escalate" in request.reminded and after is not None and now >= request.seen_at + after
