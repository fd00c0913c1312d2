"""The rules that a route or a notifier can set. A field of `Rules` is a key of both, and travels in the hand-off."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any

from hitl_slack.names import clean_people

_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def key(default: Any, read: Callable[[Any], Any], strictest: Callable[[Iterable[Any]], Any] | None = None) -> Any:
    """`read` cleans a written value or raises ValueError. `strictest` picks among a route's and its notifiers'."""
    return field(default=default, metadata={"read": read, "strictest": strictest})


def texts(written: Any) -> list[str]:
    items = list(written) if isinstance(written, list | tuple) else [written]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("should be text in quotes, or a list of such")
    return items


def people(written: Any) -> tuple[str, ...]:
    return clean_people(texts(written))


def count(written: Any) -> int:
    if not re.fullmatch(r"[1-9]\d{0,3}", str(written).strip()):
        raise ValueError("should be a whole number, 1 or more")
    return int(written)


def switch(written: Any) -> bool:
    if (word := str(written).strip().lower()) not in _YES + _NO:
        raise ValueError("should be true or false")
    return word in _YES


@dataclass(frozen=True)
class Rules:
    """Stored as JSON: a new field needs a default. docs/routes-and-rules.md says what each means."""

    approvers: tuple[str, ...] | None = key(None, people)
    approvals: int = key(1, count, max)
    self_approval: bool = key(True, switch, all)
    confirm: bool = key(False, switch, any)
    link_only: bool = key(False, switch, any)


class BadKeys(ValueError):
    def __init__(self, problems: list[str]) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


def read_keys(declared: type, written: Mapping[str, Any]) -> dict[str, Any]:
    """Clean values for a dataclass whose fields were declared with `key`."""
    readers = {each.name: each.metadata["read"] for each in fields(declared)}
    values, problems = {}, []
    for name, value in written.items():
        if name not in readers:
            problems.append(f"unknown key {name!r}: did you mean {get_close_matches(name.lower(), readers, 1, 0)[0]}?")
            continue
        try:
            values[name] = readers[name](value)
        except ValueError as error:
            problems.append(f"{name}: {error}")
    if problems:
        raise BadKeys(problems)
    return values
