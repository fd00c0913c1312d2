"""The operator's rules: which requests go where, and who may answer them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from hitl_slack.names import clean_channel
from hitl_slack.patterns import Scope, any_fits, first_match, patterns
from hitl_slack.published import GuardedRoute, as_json
from hitl_slack.rules import Rules, key, people, strictest, switch
from hitl_slack_bot.core.durations import positive_duration


def channel_if_any(written: Any) -> str | None:
    if not isinstance(written, str):
        raise ValueError("should be one channel, in quotes")
    return clean_channel(written) if written.strip() else None


def _duration_if_any(written: Any) -> float | None:
    return positive_duration(written) if str(written).strip() else None


def _file_name(written: Any) -> str:
    if not isinstance(written, str) or not written.strip() or "\0" in written:
        raise ValueError("should be a file's path, in quotes")
    return written.strip()


@dataclass(frozen=True)
class Route(Scope, Rules):
    """The keys that only a route has. Durations are seconds."""

    airflow: tuple[str, ...] = key((), patterns)
    include: str | None = key(None, _file_name)
    channel: str | None = key(None, channel_if_any)
    mention: tuple[str, ...] = key((), people)
    remind_after: float | None = key(None, _duration_if_any)
    escalate_after: float | None = key(None, _duration_if_any)
    escalate_to: tuple[str, ...] = key((), people)
    deputies: tuple[str, ...] = key((), people)
    notify_starter: bool = key(False, switch)

    @property
    def layers(self) -> tuple["Route", ...]:
        """The routes whose rules all hold for a request of this one."""
        return (self,)

    @property
    def stand_ins(self) -> tuple[str, ...]:
        """The deputies who may sign for any of its parts."""
        return tuple(name for layer in self.layers for name in layer.deputies)

    def approver_lists(self, *, with_deputies: bool = False) -> list[tuple[str, ...]]:
        """A person must be on each of them."""
        lists: list[tuple[str, ...]] = []
        deputies: list[str] = []
        for layer in self.layers:
            if with_deputies:
                deputies += [*layer.deputies, *(name for part in layer.sign_off for name in part.deputies)]
            # Under a route that names people, a team's sign-off asks for more votes and shuts nobody out.
            if layer.approvers is not None or (layer.sign_off and not lists):
                in_parts = (name for part in layer.sign_off for name in part.approvers)
                lists.append((*(layer.approvers or ()), *in_parts, *deputies))
        return lists

    @property
    def for_guard(self) -> GuardedRoute:
        rules, outer = Rules(**strictest(self.layers)), self.layers[:-1]
        channel = self.channel if rules.guarded and self.channel and self.channel.startswith("#") else None
        within = tuple(Scope(each.dags, each.tasks, each.tags) for each in outer)
        return GuardedRoute(self.dags, self.tasks, self.tags, rules.guarded, rules.not_approver_of, channel, within)


@dataclass(frozen=True, kw_only=True)
class TeamRoute(Route):
    """A route of an included file. It applies within the outer route's match, and under its rules."""

    outer: Route

    @property
    def layers(self) -> tuple[Route, ...]:
        return self.outer, self

    def matches(self, dag_id: str, task_id: str, tags: Collection[str]) -> bool:
        return self.outer.matches(dag_id, task_id, tags) and super().matches(dag_id, task_id, tags)


class UnreadableRoutes(TeamRoute):
    """Stands for an included file that has had no good version, so that its requests fall to no laxer route."""

    @property
    def for_guard(self) -> GuardedRoute:
        # The file may have held any rule.
        return replace(super().for_guard, rules=("sign_off",))


def route_label(route: Route | None) -> str:
    """A route's name in metrics and reports: its patterns, which stay the same when routes are added or reordered."""
    if route is None:
        return "none"
    matches = [(name, getattr(layer, name)) for layer in route.layers for name in ("airflow", "dags", "tasks", "tags")]
    return " ".join(f"{name}={','.join(given)}" for name, given in matches if given) or "default"


@dataclass
class Routing:
    """The routes as one Airflow sees them. A reload changes it in place, so hold the object and not its fields."""

    routes: tuple[Route, ...] = ()
    people: Mapping[str, str] = field(default_factory=dict)
    """Slack e-mail or user id -> Airflow username."""
    answer_as: Literal["bot", "person"] = "bot"
    name: str = ""
    others: Mapping[str, "Routing"] = field(default_factory=dict)
    """By name, the Airflows besides the one at AIRFLOW_HOST."""
    own_people: Mapping[str, str] = field(default_factory=dict)
    """Those of `people` that were written for this Airflow alone. They win, whether given by id or by e-mail."""
    is_removed: bool = field(default=False, repr=False)
    """Stored requests name this Airflow, but the settings no longer do."""
    problems: tuple[str, ...] = field(default=(), repr=False)
    """What is wrong with files whose last good version, if any, is in use."""
    version: int = field(default=0, repr=False, compare=False)
    deployment: str = field(default="", init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for name, other in self.others.items():
            other.deployment = name

    def of(self, deployment: str) -> "Routing":
        """An empty name is the Airflow at AIRFLOW_HOST."""
        if deployment == self.deployment:
            return self
        return self.others.get(deployment) or Routing(name=deployment, is_removed=True)

    def update(self, new: "Routing") -> None:
        self.routes, self.people, self.problems, self.version = new.routes, new.people, new.problems, self.version + 1
        self.own_people = new.own_people
        for name, other in self.others.items():
            other.update(new.others[name])

    def applies(self, route: Route) -> bool:
        return all(any_fits(layer.airflow, [self.name]) for layer in route.layers)

    @property
    def uses_tags(self) -> bool:
        return any(route.tags for route in self.routes)

    @property
    def names_a_channel(self) -> bool:
        return any(route.channel for route in self.routes)

    def route_for(self, dag_id: str, task_id: str, tags: Collection[str]) -> Route | None:
        return first_match(filter(self.applies, self.routes), dag_id, task_id, tags)

    @property
    def for_guard(self) -> list[dict[str, Any]]:
        return as_json([route.for_guard for route in filter(self.applies, self.routes)])
