"""Methods about the app itself."""

import secrets

from ..model import TEAM_ID, App, SlackError
from ..state import State
from ..validation import problems_in, problems_in_view
from ..validation.checks import Json
from .arguments import decoded


def identify(state: State, app: App, params: Json) -> Json:
    bot = {"user": state.people[app.user_id].handle, "user_id": app.user_id, "bot_id": app.bot_id}
    return {"url": f"{state.base_url}/", "team": "Sandbox", "team_id": TEAM_ID, "is_enterprise_install": False, **bot}


def identify_app(state: State, app: App) -> Json:
    """What `auth.test` tells the holder of an app-level token."""
    return {"app_name": state.people[app.user_id].name, "app_id": app.id}


def open_connection(state: State, app: App, params: Json) -> Json:
    state.socket_tickets.add(ticket := secrets.token_hex())
    return {"url": f"{state.base_url.replace('http', 'ws', 1)}/link?ticket={ticket}"}


def validate(state: State, app: App, params: Json) -> Json:
    given = [name for name in ("blocks", "message", "view") if name in params]
    if len(given) != 1:
        raise SlackError("invalid_arguments")
    error = f"invalid_{given[0]}"
    payload = decoded(params, given[0], error)
    if given == ["view"]:
        problems = problems_in_view(payload)
    else:
        is_message = given == ["message"] and isinstance(payload, dict)
        problems = problems_in(payload.get("blocks", []) if is_message else payload, "message")
    if problems:
        parts = (problem.partition(": ") for problem in problems)
        errors = [{"pointer": at, "code": "failed_constraint", "message": message} for at, _, message in parts]
        raise SlackError(error, errors=errors)
    return {}
