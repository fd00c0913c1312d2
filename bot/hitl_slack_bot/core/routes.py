"""The operator's rules: which requests go where, and who may answer them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from hitl_slack.names import clean_channel
from hitl_slack.rules import Rules, key, people, switch, texts
from hitl_slack_bot.core.durations import positive_duration


def _patterns(written: Any) -> tuple[str, ...]:
    patterns = tuple(part.strip() for item in texts(written) for part in item.split(",") if part.strip())
    if not patterns:
        raise ValueError("is empty: name at least one, or leave the key out to match all")
    return patterns


def channel_if_any(written: Any) -> str | None:
    if not isinstance(written, str):
        raise ValueError("should be one channel, in quotes")
    return clean_channel(written) if written.strip() else None


def _duration_if_any(written: Any) -> float | None:
    return positive_duration(written) if str(written).strip() else None


@dataclass(frozen=True)
class Route(Rules):
    """The keys that only a route has. Durations are seconds."""

    dags: tuple[str, ...] = key((), _patterns)
    tasks: tuple[str, ...] = key((), _patterns)
    tags: tuple[str, ...] = key((), _patterns)
    channel: str | None = key(None, channel_if_any)
    remind_after: float | None = key(None, _duration_if_any)
    escalate_after: float | None = key(None, _duration_if_any)
    escalate_to: tuple[str, ...] = key((), people)
    deputies: tuple[str, ...] = key((), people)
    notify_starter: bool = key(False, switch)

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
