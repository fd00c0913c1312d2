"""What Slack sends an app when a person does something."""

import secrets
from typing import Any

from . import forms
from .model import TEAM, TEAM_ID, Channel, Message, Person, ResponseUrl, Trigger, View
from .state import State
from .validation.checks import Json

VERIFICATION_TOKEN = "sandbox-verification-token"


def block_actions(state: State, person: Person, source: Message | View, block: Json, element: Json, value: Any) -> Json:
    action = {"block_id": block["block_id"], "action_id": element["action_id"], "action_ts": state.new_ts()}
    if element["type"] == "button":
        action |= {key: element[key] for key in ("type", "text", "value", "style", "url") if key in element}
    else:
        action |= forms.state_of(element, value)
    payload = _interaction("block_actions", state, person) | _container(state, source)
    payload |= {"actions": [action], "trigger_id": _trigger(state, person, source)}
    if isinstance(source, Message):
        values = forms.initial_values(source.blocks)
        if element["action_id"] in values.get(block["block_id"], {}):
            values[block["block_id"]][element["action_id"]] = forms.state_of(element, value)
        payload |= {"state": {"values": values}, "response_url": _response_url(state, person, source.channel, source)}
    return payload


def block_suggestion(
    state: State, person: Person, source: Message | View, block: Json, element: Json, typed: str
) -> Json:
    asked = {"block_id": block["block_id"], "action_id": element["action_id"], "value": typed}
    return _interaction("block_suggestion", state, person) | _container(state, source) | asked


def view_submission(state: State, person: Person, view: View) -> Json:
    submitted = {"view": view.as_json(), "trigger_id": _trigger(state, person, view), "response_urls": []}
    return _interaction("view_submission", state, person) | submitted


def view_closed(state: State, person: Person, view: View, *, cleared: bool) -> Json:
    return _interaction("view_closed", state, person) | {"view": view.as_json(), "is_cleared": cleared}


def slash_command(state: State, person: Person, channel: Channel, command: str, text: str) -> Json:
    return {
        "token": VERIFICATION_TOKEN,
        "team_id": TEAM_ID,
        "team_domain": TEAM["domain"],
        "channel_id": channel.id,
        "channel_name": _name_of(channel),
        "user_id": person.id,
        "user_name": person.handle,
        "command": command,
        "text": text,
        "api_app_id": state.app.id,
        "is_enterprise_install": "false",
        "response_url": _response_url(state, person, channel.id, None),
        "trigger_id": _trigger(state, person, None),
    }


def app_home_opened(state: State, person: Person, tab: str) -> Json:
    channel = state.direct_channel(person.id).id
    event: Json = {"type": "app_home_opened", "user": person.id, "channel": channel, "tab": tab}
    if tab == "home" and person.id in state.homes:
        event["view"] = state.homes[person.id].as_json()
    installation = {"enterprise_id": None, "team_id": TEAM_ID, "user_id": state.app.user_id, "is_bot": True}
    return {
        "type": "event_callback",
        "token": VERIFICATION_TOKEN,
        "team_id": TEAM_ID,
        "api_app_id": state.app.id,
        "event": event | {"event_ts": state.new_ts()},
        "event_id": state.new_id("Ev"),
        "event_time": int(state.now()),
        "authorizations": [installation | {"is_enterprise_install": False}],
        "is_ext_shared_channel": False,
    }


def _interaction(kind: str, state: State, person: Person) -> Json:
    return {
        "type": kind,
        "token": VERIFICATION_TOKEN,
        "api_app_id": state.app.id,
        "team": TEAM,
        "user": {"id": person.id, "username": person.handle, "name": person.handle, "team_id": person.team_id},
        "enterprise": None,
        "is_enterprise_install": False,
    }


def _container(state: State, source: Message | View) -> Json:
    if isinstance(source, View):
        return {"container": {"type": "view", "view_id": source.id}, "view": source.as_json()}
    container = {"type": "message", "message_ts": source.ts, "channel_id": source.channel}
    if source.thread_ts:
        container["thread_ts"] = source.thread_ts
    return {
        "container": {**container, "is_ephemeral": bool(source.only_for)},
        "channel": {"id": source.channel, "name": _name_of(state.channels[source.channel])},
        # Slack keeps no ephemeral message, so it cannot send one back.
        **({} if source.only_for else {"message": source.as_json()}),
    }


def _name_of(channel: Channel) -> str:
    return "directmessage" if channel.direct_with else "privategroup" if channel.private else channel.name


def _trigger(state: State, person: Person, source: Message | View | None) -> str:
    id = state.new_id("trigger.")
    state.triggers[id] = Trigger(person.id, state.now(), source if isinstance(source, View) else None)
    return id


def _response_url(state: State, person: Person, channel: str, message: Message | None) -> str:
    key = secrets.token_hex(12)
    state.response_urls[key] = ResponseUrl(person.id, channel, state.now(), message)
    return f"{state.base_url}/actions/{key}"
