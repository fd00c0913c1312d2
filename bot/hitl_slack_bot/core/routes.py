"""The operator's rules: which requests go where, and who may answer them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from hitl_slack.names import clean_channel
from hitl_slack.patterns import Scope, first_match
from hitl_slack.published import GuardedRoute, as_json
from hitl_slack.rules import Rules, key, people, switch
from hitl_slack_bot.core.durations import positive_duration


def channel_if_any(written: Any) -> str | None:
    if not isinstance(written, str):
        raise ValueError("should be one channel, in quotes")
    return clean_channel(written) if written.strip() else None


def _duration_if_any(written: Any) -> float | None:
    return positive_duration(written) if str(written).strip() else None


@dataclass(frozen=True)
class Route(Scope, Rules):
    """The keys that only a route has. Durations are seconds."""

    channel: str | None = key(None, channel_if_any)
    remind_after: float | None = key(None, _duration_if_any)
    escalate_after: float | None = key(None, _duration_if_any)
    escalate_to: tuple[str, ...] = key((), people)
    deputies: tuple[str, ...] = key((), people)
    notify_starter: bool = key(False, switch)

    @property
    def for_guard(self) -> GuardedRoute:
        channel = self.channel if self.guarded and self.channel and self.channel.startswith("#") else None
        return GuardedRoute(self.dags, self.tasks, self.tags, self.guarded, self.not_approver_of, channel)


def route_label(route: Route | None) -> str:
    """A route's name in metrics and reports: its patterns, which stay the same when routes are added or reordered."""
    if route is None:
        return "none"
    patterns = {"dags": route.dags, "tasks": route.tasks, "tags": route.tags}
    return " ".join(f"{name}={','.join(given)}" for name, given in patterns.items() if given) or "default"


@dataclass(frozen=True)
class Routing:
    routes: tuple[Route, ...] = ()
    people: Mapping[str, str] = field(default_factory=dict)
    """Slack e-mail or user id -> Airflow username."""
    answer_as: Literal["bot", "person"] = "bot"

    @property
    def uses_tags(self) -> bool:
        return any(route.tags for route in self.routes)

    def route_for(self, dag_id: str, task_id: str, tags: Collection[str]) -> Route | None:
        return first_match(self.routes, dag_id, task_id, tags)

    @property
    def for_guard(self) -> list[dict[str, Any]]:
        return as_json([route.for_guard for route in self.routes])
