"""The routes as the bot publishes them to the plugin: what each covers, and its rules about who must agree."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hitl_slack.patterns import Scope
from hitl_slack.rules import BadKeys, key, read_keys, texts

GUARDED = ("approvals", "sign_off", "self_approval", "not_approver_of")


def _rule_names(written: Any) -> tuple[str, ...]:
    if not set(names := texts(written)) <= set(GUARDED):
        raise ValueError("has a rule that this release does not know")
    return tuple(names)


@dataclass(frozen=True)
class GuardedRoute(Scope):
    """It names no person, since whoever may read Airflow's Variables can read it."""

    rules: tuple[str, ...] = key((), _rule_names)
    not_approver_of: tuple[str, ...] = key((), lambda written: tuple(texts(written)))
    channel: str | None = key(None, str)
    """Where a refusal sends people."""
    within: tuple[Scope, ...] = key((), lambda written: tuple(Scope(**read_keys(Scope, each)) for each in written))
    """The match of the route that includes this one."""

    def matches(self, dag_id: str, task_id: str, tags: Collection[str]) -> bool:
        return all(Scope.matches(scope, dag_id, task_id, tags) for scope in (self, *self.within))


def as_json(routes: Sequence[GuardedRoute]) -> list[dict[str, Any]]:
    """A route with no such rule matters only where it takes requests away from a later one that has some."""
    needed = max((number for number, route in enumerate(routes, 1) if route.rules), default=0)
    given = [asdict(route, dict_factory=lambda items: {k: v for k, v in items if v}) for route in routes[:needed]]
    return list(json.loads(json.dumps(given)))


def from_json(written: Any) -> tuple[GuardedRoute, ...]:
    """Raises ValueError."""
    if not isinstance(written, list) or not all(isinstance(each, dict) for each in written):
        raise BadKeys(["routes should be a list of objects"])
    return tuple(GuardedRoute(**read_keys(GuardedRoute, each)) for each in written)
