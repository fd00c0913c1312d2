"""Listing conversations and reading their messages."""

from decimal import Decimal, InvalidOperation

from ..model import App, Channel, Message, SlackError
from ..state import State
from ..validation.checks import Json
from .arguments import channel_in, flag, joined, page_of, person_in

SCOPE_FAMILY = {"public_channel": "channels", "private_channel": "groups", "im": "im", "mpim": "mpim"}


def history(state: State, app: App, params: Json) -> Json:
    return _messages(_readable(state, app, params).messages, params, descending=True)


def replies(state: State, app: App, params: Json) -> Json:
    """The parent comes first on every page, whatever the range."""
    if (parent := _readable(state, app, params).by_ts.get(str(params.get("ts")))) is None:
        raise SlackError("thread_not_found")
    page = _messages(parent.replies, params, descending=False)
    return page | {"messages": [parent.as_json(), *page["messages"]]}


def info(state: State, app: App, params: Json) -> Json:
    channel = channel_in(state, app, params)
    app.require(f"{SCOPE_FAMILY[channel.kind]}:read")
    return {"channel": _described(channel) | {"is_member": app.user_id in channel.members}}


def list_all(state: State, app: App, params: Json) -> Json:
    page, more = page_of(_listed(state, app, params), params, lambda channel: channel.id)
    return {"channels": [_described(each) | {"is_member": app.user_id in each.members} for each in page], **more}


def list_joined(state: State, app: App, params: Json) -> Json:
    member = person_in(state, params, "user").id if "user" in params else app.user_id
    channels = [channel for channel in _listed(state, app, params) if member in channel.members]
    page, more = page_of(channels, params, lambda channel: channel.id)
    return {"channels": [_described(channel) for channel in page], **more}


def open_direct(state: State, app: App, params: Json) -> Json:
    users = params.get("users")
    person = person_in(state, {"users": ",".join(users) if isinstance(users, list) else users}, "users")
    if person.deactivated:
        raise SlackError("user_disabled")
    if person.bot:
        raise SlackError("cannot_dm_bot")
    return {"channel": {"id": state.direct_channel(person.id, app).id}}


def _readable(state: State, app: App, params: Json) -> Channel:
    channel = channel_in(state, app, params)
    app.require(f"{SCOPE_FAMILY[channel.kind]}:history")
    return joined(channel, app)


def _messages(messages: list[Message], params: Json, *, descending: bool) -> Json:
    oldest, latest = _bound(params, "oldest", "0"), _bound(params, "latest", "inf")
    ends = (oldest, latest) if flag(params, "inclusive") else ()
    within = [each for each in messages if oldest < (ts := Decimal(each.ts)) < latest or ts in ends]
    page, more = page_of(within, params, lambda message: message.ts, descending=descending)
    has_more = bool(more["response_metadata"]["next_cursor"])
    return {"messages": [message.as_json() for message in page], "has_more": has_more, **more}


def _bound(params: Json, name: str, default: str) -> Decimal:
    try:
        return Decimal(str(params.get(name) or default))
    except InvalidOperation:
        raise SlackError(f"invalid_ts_{name}") from None


def _listed(state: State, app: App, params: Json) -> list[Channel]:
    kinds = [kind.strip() for kind in str(params.get("types", "public_channel")).split(",")]
    for kind in kinds:
        if kind not in SCOPE_FAMILY:
            raise SlackError("invalid_types")
        app.require(f"{SCOPE_FAMILY[kind]}:read")
    bot, only_open = state.people[app.user_id], flag(params, "exclude_archived")
    return [
        channel
        for channel in state.channels.values()
        if channel.kind in kinds and channel.is_visible_to(bot) and not (only_open and channel.archived)
    ]


def _described(channel: Channel) -> Json:
    common = {"id": channel.id, "is_archived": channel.archived, "is_im": bool(channel.direct_with)}
    if channel.direct_with:
        return {**common, "user": channel.direct_with}
    names = {"name": channel.name, "name_normalized": channel.name}
    return {**common, **names, "is_channel": True, "is_mpim": False, "is_private": channel.private}
