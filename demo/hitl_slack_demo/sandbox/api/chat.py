"""Posting, changing and deleting messages."""

from ..model import App, Channel, Message, SlackError
from ..state import State
from ..validation import MESSAGE_TOO_LONG, problems_in
from ..validation.checks import Json
from .arguments import channel_in, decoded, flag, joined, person_in, refuse_if

POSTED_TEXT = 40_000
UPDATED_TEXT = 4_000
RESPONSE_URL_SECONDS = 30 * 60
RESPONSE_URL_USES = 5


def destination(state: State, app: App, params: Json) -> Channel:
    """Unlike other methods, those that post also take a channel's name or a person's id."""
    target = str(params.get("channel"))
    if target in state.people:
        return state.direct_channel(target, app)
    try:
        return channel_in(state, app, {"channel": state.channel(target).id})
    except KeyError:
        raise SlackError("channel_not_found") from None


def post(state: State, app: App, params: Json) -> Json:
    message = send(state, app, _writable(state, app, params), params)
    return {"channel": message.channel, "ts": message.ts, "message": message.as_json()}


def post_ephemeral(state: State, app: App, params: Json) -> Json:
    channel, reader = _writable(state, app, params), person_in(state, params, "user")
    if reader.id not in channel.members or reader.deactivated:
        raise SlackError("user_not_in_channel")
    return {"message_ts": send(state, app, channel, params, only_for=reader.id).ts}


def update(state: State, app: App, params: Json) -> Json:
    message = _own_message(state, app, params, "cant_update_message")
    if state.channels[message.channel].archived:
        raise SlackError("is_inactive")
    _rewrite(state, message, params)
    return {"channel": message.channel, "ts": message.ts, "text": message.fallback, "message": message.as_json()}


def delete(state: State, app: App, params: Json) -> Json:
    message = _own_message(state, app, params, "cant_delete_message")
    state.delete_message(message)
    return {"channel": message.channel, "ts": message.ts}


def respond(state: State, app: App, params: Json) -> Json:
    url = state.response_urls.get(params["key"])
    if url is None or state.now() - url.issued > RESPONSE_URL_SECONDS:
        raise SlackError("expired_url")
    if url.uses == RESPONSE_URL_USES:
        raise SlackError("used_url")
    url.uses += 1
    deletes = flag(params, "delete_original")
    if url.message and (deletes or flag(params, "replace_original", default=True)):
        if (original := state.current(url.message)) is None:
            raise SlackError("message_not_found")
        if deletes:
            state.delete_message(original)
        else:
            _rewrite(state, original, params)
    else:
        reply_to(state, url.person, state.channels[url.channel], params)
    return {}


def reply_to(state: State, person_id: str, channel: Channel, params: Json) -> None:
    """The reply to a click or a command, which needs no membership and is private unless it says otherwise."""
    send(state, state.app, channel, params, None if params.get("response_type") == "in_channel" else person_id)


def send(state: State, app: App, channel: Channel, params: Json, only_for: str | None = None) -> Message:
    text, blocks = _content(state, params)
    # Given a thread that does not exist, Slack posts in the channel.
    parent = channel.by_ts.get(str(params.get("thread_ts")))
    if parent and parent.thread_ts:
        parent = channel.by_ts.get(parent.thread_ts)
    unfurls = flag(params, "unfurl_links") or flag(params, "unfurl_media", default=True)
    thread_ts = parent.ts if parent else None
    message = Message(blocks, channel.id, state.new_ts(), app, text[:POSTED_TEXT], thread_ts, only_for, unfurls)
    state.add_message(message)
    if not only_for:
        state.notify(message, {**params, "text": text, "blocks": blocks})
    return message


def _writable(state: State, app: App, params: Json) -> Channel:
    channel = destination(state, app, params)
    if channel.archived:
        raise SlackError("is_archived")
    if channel.direct_with and state.people[channel.direct_with].deactivated:
        raise SlackError("user_disabled")
    return joined(channel, app)


def _own_message(state: State, app: App, params: Json, error: str) -> Message:
    message = joined(channel_in(state, app, params), app).by_ts.get(str(params.get("ts")))
    if message is None:
        raise SlackError("message_not_found")
    if message.app is not app:
        raise SlackError(error)
    return message


def _rewrite(state: State, message: Message, params: Json) -> None:
    text, blocks = _content(state, params)
    if len(text) > UPDATED_TEXT:
        raise SlackError("msg_too_long")
    message.fallback, message.blocks = text, blocks
    message.edits += 1


def _content(state: State, params: Json) -> tuple[str, list[Json]]:
    text, blocks = str(params.get("text", "")), decoded(params, "blocks", "invalid_blocks_format") or []
    problems = problems_in(blocks, "message")
    refuse_if(problems, MESSAGE_TOO_LONG if problems and problems[0].startswith(MESSAGE_TOO_LONG) else "invalid_blocks")
    if not text and not blocks:
        raise SlackError("no_text")
    return text, state.with_ids(blocks)
