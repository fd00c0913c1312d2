"""The notifier's arguments, from the way DAG authors write them to their clean form."""

import json
from ast import literal_eval
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from hitl_slack.link import is_web_address
from hitl_slack.names import EVERYONE, clean_channel, clean_people
from hitl_slack.rules import Rules, read_keys

_UNKNOWN = object()
# Only a list that is written out may be empty: a template that gives nothing has more likely gone wrong.
_LAXER_WHEN_SHORT = {"sign_off": "at least one part", "not_approver_of": "at least one task id"}


def is_template(value: Any) -> bool:
    """Jinja text, or a task's output."""
    return ("{{" in value or "{%" in value) if isinstance(value, str) else hasattr(value, "resolve")


def has_template(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return any(map(has_template, value.values() if isinstance(value, Mapping) else value))
    return is_template(value)


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str | Mapping) or is_template(value) or not isinstance(value, Iterable):
        return [] if value is None else [value]
    return list(value)


def read_channel(value: Any) -> str | None:
    written = _text("channel", value)
    return clean_channel(written) if written else None


def read_rendered_channel(value: Any) -> str:
    """An empty one would send the request to the route's channel, which more people may read."""
    channel = None if value == "None" else read_channel(value)
    if channel is None:
        raise ValueError("channel's template gave nothing: give it a value, or leave channel out to use the route's")
    return channel


def read_base_url(value: Any) -> str | None:
    written = _text("base_url", value)
    if written and not is_web_address(written):
        raise ValueError(f"base_url is {written!r}: write Airflow's address, such as https://airflow.example.com")
    return written.rstrip("/") or None


def read_mentions(items: Iterable[Any]) -> list[str]:
    names = list(clean_people(_text("mention", name) for name in flattened(items)))
    if EVERYONE in names:
        raise ValueError(f"mention cannot be {EVERYONE}: name people or an @group")
    return names


def read_rules(written: Mapping[str, Any], render: Callable[[Any], Any] | None = None) -> dict[str, Any]:
    """As JSON. Without `render`, as when a DAG is parsed, templates are left out and the rest is checked."""

    def resolved(value: Any, rule: str | None = None) -> Any:
        if is_template(value):
            given = _unprinted(render(value)) if render else _UNKNOWN
            if rule in _LAXER_WHEN_SHORT and _has_gap(given):
                raise ValueError(f"{rule}'s template gave nothing: have it give {_LAXER_WHEN_SHORT[rule]}")
            return given
        if isinstance(value, Mapping):
            inner = {name: resolved(each) for name, each in value.items()}
            # A part can be checked only whole.
            return inner if render or inner == value else _UNKNOWN
        if isinstance(value, str) or not isinstance(value, Iterable):
            return value
        return [item for item in flattened(resolved(each, rule) for each in value) if item is not _UNKNOWN]

    values = {name: resolved(value, name) for name, value in written.items() if value is not None}
    if unknown := [name for name in values if name not in Rules.__dataclass_fields__]:
        read_keys(Rules, dict.fromkeys(unknown))
    rules = read_keys(Rules, {name: [] if v is None else v for name, v in values.items() if v is not _UNKNOWN})
    return dict(json.loads(json.dumps(rules, default=asdict)))


def _has_gap(given: Any) -> bool:
    """Whether a template gave nothing, for the whole of a list or for one item."""
    if isinstance(given, list | tuple):
        return not given or any(_has_gap(_unprinted(item)) for item in given)
    return given is None or (isinstance(given, str) and any(each.strip() in ("", "None") for each in given.split(",")))


def flattened(items: Iterable[Any]) -> list[Any]:
    """An item may itself be a list, as a task's output or a template gives."""
    return [each for item in items for each in as_list(_unprinted(item))]


def _unprinted(item: Any) -> Any:
    """Jinja prints a list as Python writes it."""
    if isinstance(item, str) and item.lstrip().startswith(("[", "(")):
        with suppress(ValueError, SyntaxError):
            return literal_eval(item.strip())
    return item


def _text(argument: str, value: Any) -> str:
    if value is not None and not isinstance(value, str):
        raise ValueError(f"{argument} has {value!r}: write text")
    return (value or "").strip()
