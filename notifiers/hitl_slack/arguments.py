"""The notifier's arguments, from the way DAG authors write them to their clean form."""

from ast import literal_eval
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

from hitl_slack.handoff import Restrictions
from hitl_slack.link import is_web_address
from hitl_slack.names import EVERYONE, clean_channel, clean_people


def is_template(value: Any) -> bool:
    """Jinja text, or a task's output."""
    return ("{{" in value or "{%" in value) if isinstance(value, str) else hasattr(value, "resolve")


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str) or is_template(value) or not isinstance(value, Iterable):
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


def read_people(argument: str, items: Iterable[Any]) -> list[str]:
    """An item may itself be a list, as a task's output or a template gives."""
    people = list(clean_people(_text(argument, name) for item in items for name in as_list(_unprinted(item))))
    if argument == "mention" and EVERYONE in people:
        raise ValueError(f"mention cannot be {EVERYONE}: name people or an @group")
    return people


def read_rules(approvals: Any, **switches: Any) -> Restrictions:
    if approvals is not None and (type(approvals) is not int or approvals < 1):
        raise ValueError(f"approvals is {approvals!r}: write a whole number, 1 or more")
    for name, value in switches.items():
        if value is not None and not isinstance(value, bool):
            raise ValueError(f"{name} is {value!r}: write True or False")
    rules = {"approvals": approvals, **switches}
    return cast(Restrictions, {name: value for name, value in rules.items() if value is not None})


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
