"""Modals and the Home tab."""

from ..model import App, SlackError, Trigger, View
from ..state import State
from ..validation import problems_in_view
from ..validation.checks import Json
from .arguments import decoded, person_in, refuse_if

TRIGGER_SECONDS = 3
DEEPEST_STACK = 3


def open_modal(state: State, app: App, params: Json) -> Json:
    definition, trigger = definition_in(params, "modal"), _exchange(state, app, params)
    view = state.new_view(trigger.person, definition)
    state.modals[trigger.person] = [view]
    return {"view": view.as_json()}


def push(state: State, app: App, params: Json) -> Json:
    definition, trigger = definition_in(params, "modal"), _exchange(state, app, params)
    if trigger.view not in state.modals[trigger.person]:
        raise SlackError("not_found")
    return {"view": push_onto(state, trigger.person, definition).as_json()}


def push_onto(state: State, person_id: str, definition: Json) -> View:
    stack = state.modals[person_id]
    if len(stack) == DEEPEST_STACK:
        raise SlackError("push_limit_reached")
    stack.append(state.new_view(person_id, definition, above=stack[-1]))
    return stack[-1]


def update(state: State, app: App, params: Json) -> Json:
    for view in [*state.homes.values(), *(view for stack in state.modals.values() for view in stack)]:
        named = "external_id" in params and view.definition.get("external_id") == params["external_id"]
        if view.app is app and (named or view.id == params.get("view_id")):
            return _replace(state, view, params)
    raise SlackError("not_found")


def publish(state: State, app: App, params: Json) -> Json:
    if app is not state.app:
        raise SlackError("not_enabled")
    owner = person_in(state, params, "user_id").id
    if owner in state.homes:
        return _replace(state, state.homes[owner], params)
    state.homes[owner] = state.new_view(owner, definition_in(params, "home"))
    return {"view": state.homes[owner].as_json()}


def definition_in(params: Json, kind: str) -> Json:
    definition: Json = decoded(params, "view", "invalid_arguments")
    problems = problems_in_view(definition)
    too_large = problems and problems[0].startswith("view_too_large")
    refuse_if(problems, "view_too_large" if too_large else "invalid_arguments")
    refuse_if([f"/view/type: must be {kind}"] if definition["type"] != kind else [], "invalid_arguments")
    return definition


def _replace(state: State, view: View, params: Json) -> Json:
    definition = definition_in(params, view.definition["type"])
    if params.get("hash", view.hash) != view.hash:
        raise SlackError("hash_conflict")
    state.redraw(view, definition)
    return {"view": view.as_json()}


def _exchange(state: State, app: App, params: Json) -> Trigger:
    trigger = state.triggers.get(str(params.get("trigger_id")))
    if trigger is None or app is not state.app:
        raise SlackError("invalid_trigger_id")
    if trigger.used:
        raise SlackError("exchanged_trigger_id")
    if state.now() - trigger.issued > TRIGGER_SECONDS:
        raise SlackError("expired_trigger_id")
    trigger.used = True
    return trigger
