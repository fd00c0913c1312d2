"""The rules that a route or a notifier can set. A field of `Rules` is a key of both, and travels in the hand-off."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any, Literal

from hitl_slack.matching import fill
from hitl_slack.names import clean_people, is_email, is_user_id

_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_REASONS = (None, "reject", "always")
_LONGEST_NAME = 60
_MOST_PARTS = 12


def key(default: Any, read: Callable[[Any], Any], strictest: Callable[[Iterable[Any]], Any] | None = None) -> Any:
    """`read` cleans a written value or raises ValueError. `strictest` picks among a route's and its notifiers'."""
    return field(default=default, metadata={"read": read, "strictest": strictest})


def _joined(lists: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(item for each in lists for item in each))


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


def _name(written: Any) -> str:
    if not isinstance(written, str) or not 0 < len(written.strip()) <= _LONGEST_NAME:
        raise ValueError(f"should be text in quotes, of at most {_LONGEST_NAME} characters")
    return written.strip()


def _task_ids(written: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.strip() for item in texts(written) for part in item.split(",") if part.strip()))


def _reason(written: Any) -> str:
    if (word := str(written).strip().lower()) not in _REASONS[1:]:
        raise ValueError('should be "reject" or "always"')
    return word


@dataclass(frozen=True)
class Part:
    """One group's share of a sign-off."""

    name: str = key("", _name)
    approvers: tuple[str, ...] = key((), people)
    approvals: int = key(1, count)
    deputies: tuple[str, ...] = key((), people)


def _parts(written: Any) -> tuple[Part, ...]:
    if not isinstance(written, list | tuple) or not all(isinstance(each, Mapping) for each in written):
        raise ValueError('should be a list of parts, such as [{ name = "Finance", approvers = ["@finance"] }]')
    if len(written) > _MOST_PARTS:
        raise ValueError(f"has more than {_MOST_PARTS} parts: split it over several tasks")
    parts: dict[str, Part] = {}
    for number, each in enumerate(written, 1):
        label = f"part {each.get('name') or number!r}"
        try:
            part = Part(**read_keys(Part, each))
        except BadKeys as error:
            raise ValueError(f"{label}: {error}") from None
        if not part.name or not part.approvers:
            raise ValueError(f"{label} needs both a name and approvers")
        if parts.setdefault(part.name.lower(), part) is not part:
            raise ValueError(f"{label} appears twice: give each part its own name")
    if short := unfillable(tuple(parts.values())):
        raise ValueError(
            f"part {short.name!r} cannot be met, as one person fills one place: name more, or ask for fewer"
        )
    return tuple(parts.values())


def unfillable(parts: tuple[Part, ...]) -> Part | None:
    """Judges only parts that name single people, since a group may have any size."""
    fixed = [part for part in parts if all(is_email(name) or is_user_id(name) for name in part.approvers)]
    places = [part for part in fixed for _ in range(min(part.approvals, len(part.approvers) + 1))]
    filled = fill([part.approvers for part in places])
    return next((part for part, person in zip(places, filled, strict=True) if person is None), None)


@dataclass(frozen=True)
class Rules:
    """Stored as JSON: a new field needs a default. docs/routes-and-rules.md says what each means."""

    approvers: tuple[str, ...] | None = key(None, people)
    approvals: int = key(1, count, max)
    self_approval: bool = key(True, switch, all)
    confirm: bool = key(False, switch, any)
    link_only: bool = key(False, switch, any)
    sign_off: tuple[Part, ...] = key((), _parts, _joined)
    in_order: bool = key(False, switch, any)
    not_approver_of: tuple[str, ...] = key((), _task_ids, _joined)
    reason: Literal["reject", "always"] | None = key(None, _reason, lambda each: max(each, key=_REASONS.index))

    @property
    def guarded(self) -> tuple[str, ...]:
        """The names of the rules about who must agree, which the plugin holds in Airflow too."""
        is_set = {
            "approvals": self.approvals > 1,
            "sign_off": bool(self.sign_off),
            "self_approval": not self.self_approval,
            "not_approver_of": bool(self.not_approver_of),
        }
        return tuple(name for name, holds in is_set.items() if holds)


def strictest(layers: Sequence[Rules]) -> dict[str, Any]:
    """The fields of `Rules` as a route and its notifiers set them together. `approvers` cannot be put as one list."""
    picks = {each.name: pick for each in fields(Rules) if (pick := each.metadata["strictest"])}
    return {name: pick(getattr(layer, name) for layer in layers) for name, pick in picks.items()}


def earlier_tasks(not_approver_of: tuple[str, ...], task_id: str) -> tuple[str, ...]:
    """A task on the list is held only to those before it, so that none waits on itself, even by way of another."""
    return not_approver_of[: not_approver_of.index(task_id)] if task_id in not_approver_of else not_approver_of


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
