"""People and user groups."""

from ..model import TEAM_ID, App, Person, SlackError
from ..state import State
from ..validation.checks import Json
from .arguments import flag, person_in


def info(state: State, app: App, params: Json) -> Json:
    return {"user": _described(person_in(state, params, "user"), app)}


def look_up(state: State, app: App, params: Json) -> Json:
    email = str(params.get("email")).lower()
    for person in state.people.values():
        if person.email and person.email.lower() == email and not (person.deactivated or person.outsider):
            return {"user": _described(person, app)}
    raise SlackError("users_not_found")


def list_groups(state: State, app: App, params: Json) -> Json:
    return {
        "usergroups": [
            {"id": group.id, "team_id": TEAM_ID, "handle": group.handle, "name": group.handle, "date_delete": 0}
            | ({"users": sorted(group.members)} if flag(params, "include_users") else {})
            for group in state.groups.values()
        ]
    }


def _described(person: Person, app: App) -> Json:
    """An outsider has no `is_stranger`, as in Slack when the app shares a channel with them."""
    profile = {"real_name": person.name, "display_name": person.name, "team": person.team_id}
    if person.email and "users:read.email" in app.scopes:
        profile["email"] = person.email
    return {
        "id": person.id,
        "team_id": person.team_id,
        "name": person.handle,
        "real_name": person.name,
        "deleted": person.deactivated,
        "tz": person.time_zone,
        "is_bot": person.bot,
        "is_restricted": person.guest,
        "is_ultra_restricted": False,
        "profile": profile,
    }
