"""The operator's rules: which requests go where, and who may answer them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal


@dataclass(frozen=True)
class Route:
    """Channels and people are in the clean form that `hitl_slack.names` gives. Durations are seconds."""

    dags: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    channel: str | None = None
    approvers: tuple[str, ...] | None = None
    approvals: int = 1
    self_approval: bool = True
    confirm: bool = False
    link_only: bool = False
    remind_after: float | None = None
    escalate_after: float | None = None
    escalate_to: tuple[str, ...] = ()
    notify_starter: bool = False

    def matches(self, dag_id: str, task_id: str, tags: Collection[str]) -> bool:
        return any_fits(self.dags, [dag_id]) and any_fits(self.tasks, [task_id]) and any_fits(self.tags, tags)


def any_fits(patterns: tuple[str, ...], names: Collection[str]) -> bool:
    # Case is ignored so that a slip in it cannot send a request past a strict route to a laxer one.
    return not patterns or any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns for name in names)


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
        return next((route for route in self.routes if route.matches(dag_id, task_id, tags)), None)
