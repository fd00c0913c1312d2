"""Reading a call's arguments, which are all strings unless it was sent as JSON."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from ..model import App, Channel, Person, SlackError
from ..state import State
from ..validation.checks import Json

T = TypeVar("T")


def flag(params: Json, name: str, default: bool = False) -> bool:
    return params.get(name, default) in (True, "true", "True", "1")


def decoded(params: Json, name: str, error: str) -> Any:
    value = params.get(name)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise SlackError(error) from None


def refuse_if(problems: list[str], error: str) -> None:
    if problems:
        raise SlackError(error, errors=problems, response_metadata={"messages": [f"[ERROR] {p}" for p in problems]})


def person_in(state: State, params: Json, name: str) -> Person:
    if (person := state.people.get(str(params.get(name)))) is None:
        raise SlackError("user_not_found")
    return person


def channel_in(state: State, app: App, params: Json) -> Channel:
    """Finds a channel by id only. A private channel does not exist for an app that is not in it."""
    channel = state.channels.get(str(params.get("channel")))
    if channel is None or not channel.is_visible_to(state.people[app.user_id]):
        raise SlackError("channel_not_found")
    return channel


def joined(channel: Channel, app: App) -> Channel:
    if app.user_id not in channel.members:
        raise SlackError("not_in_channel")
    return channel


def page_of(items: list[T], params: Json, key: Callable[[T], str], *, descending: bool = False) -> tuple[list[T], Json]:
    """A cursor names the next item, so that items which come or go meanwhile do not shift the pages."""
    limit, cursor = str(params.get("limit") or 100), str(params.get("cursor", ""))
    if not limit.isdecimal():
        raise SlackError("invalid_limit")
    if cursor:
        if not (start := cursor.partition("next:")[2]):
            raise SlackError("invalid_cursor")
        items = [item for item in items if (key(item) <= start if descending else key(item) >= start)]
    items, size = sorted(items, key=key, reverse=descending), min(int(limit) or 100, 999)
    following = f"next:{key(items[size])}" if len(items) > size else ""
    return items[:size], {"response_metadata": {"next_cursor": following}}
