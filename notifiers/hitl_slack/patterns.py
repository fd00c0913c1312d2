"""Which requests a route covers. The bot and the plugin's guard both go by this."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from hitl_slack.rules import key, texts


def patterns(written: Any) -> tuple[str, ...]:
    found = tuple(part.strip() for item in texts(written) for part in item.split(",") if part.strip())
    if not found:
        raise ValueError("is empty: name at least one, or leave the key out to match all")
    return found


@dataclass(frozen=True)
class Scope:
    dags: tuple[str, ...] = key((), patterns)
    tasks: tuple[str, ...] = key((), patterns)
    tags: tuple[str, ...] = key((), patterns)

    def matches(self, dag_id: str, task_id: str, tags: Collection[str]) -> bool:
        return any_fits(self.dags, [dag_id]) and any_fits(self.tasks, [task_id]) and any_fits(self.tags, tags)


Route = TypeVar("Route", bound=Scope)


def first_match(routes: Iterable[Route], dag_id: str, task_id: str, tags: Collection[str]) -> Route | None:
    return next((route for route in routes if route.matches(dag_id, task_id, tags)), None)


def any_fits(patterns: tuple[str, ...], names: Collection[str]) -> bool:
    # Case is ignored so that a slip in it cannot send a request past a strict route to a laxer one.
    return not patterns or any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns for name in names)
