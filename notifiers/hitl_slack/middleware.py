"""Swaps the bot's token for the person's on the routes that answer, so that Airflow's own rules decide."""

import re
from collections.abc import Collection
from typing import Any
from urllib.parse import unquote

from airflow.api_fastapi.app import get_auth_manager
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, QueryParams
from starlette.responses import JSONResponse

from hitl_slack.callers import Refusal, may_answer_in, reply_to_bot, require_bot, route_path
from hitl_slack.guard.middleware import FROM_BOT
from hitl_slack.protocol import CHECK_PATH, PERSON_HEADER, PERSON_KINDS
from hitl_slack.review_chat import ACTIONS, PREFIX
from hitl_slack.users import describe, is_manager, lookup_for

_PERSON_HEADER = PERSON_HEADER.lower().encode()
_ANSWER_PATH = re.compile(r"/api/v2/dags/[^/]+/dagRuns/[^/]+/taskInstances/[^/]+/-?[0-9]+/hitlDetails")
_CHAT_PATHS = {f"{PREFIX}/sessions/{action}" for action in ACTIONS.values()}
_TOKEN_SECONDS = 30
_KEYCLOAK = (
    "Keycloak authorises only with a person's own login, so the plugin cannot answer as them. "
    "Set HITL_SLACK_ANSWER_AS=bot. The guard works all the same."
)


class NotAPerson(Refusal):
    def __init__(self, code: str, message: str, user: Any = None) -> None:
        super().__init__(code, message)
        self.user = user


class AnswerAsPerson:
    def __init__(self, app: Any, bot_users: Collection[str]) -> None:
        self.app = app
        self.bot_users = bot_users

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or not any(name == _PERSON_HEADER for name, _ in scope["headers"]):
            await self.app(scope, receive, send)
        else:
            await reply_to_bot(self._decide(scope), scope, receive, send)

    async def _decide(self, scope: Any) -> Any:
        """The ASGI app that is to reply."""
        path = route_path(scope)
        is_check = scope["method"] == "GET" and path == CHECK_PATH
        is_in_chat = scope["method"] == "POST" and path in _CHAT_PATHS
        if not (is_check or is_in_chat or (scope["method"] == "PATCH" and _ANSWER_PATH.fullmatch(path))):
            raise Refusal("wrong_route", f"{PERSON_HEADER} is only for answering a request.")
        headers = Headers(scope=scope)
        await require_bot(headers, self.bot_users)
        if is_manager(get_auth_manager(), "KeycloakAuthManager"):
            raise Refusal("cannot_act_for_people", _KEYCLOAK)
        if is_check:
            return JSONResponse(await _check(headers, self.bot_users, QueryParams(scope["query_string"])))
        scope[FROM_BOT] = person = await _find_person(headers, self.bot_users)
        _log_in(scope, _token_for(person))
        return self.app


async def _find_person(headers: Any, bot_users: Collection[str]) -> Any:
    first, *others = headers.getlist(PERSON_HEADER)
    kind, _, encoded = first.partition(":")
    value = unquote(encoded).strip()
    if others or kind not in PERSON_KINDS or not value or "\0" in value:
        raise Refusal("bad_header", f"Send one {PERSON_HEADER} as <kind>:<value>. Kinds: {', '.join(PERSON_KINDS)}.")
    if not (lookup := lookup_for(get_auth_manager())):
        raise Refusal("no_lookup", "The plugin cannot find this auth manager's users. Set [hitl_slack] user_lookup.")
    users = await run_in_threadpool(lambda: list(lookup(kind, value)))
    if len(users) > 1:
        raise NotAPerson("ambiguous_user", f"More than one Airflow user has that {kind}.")
    if not users or users[0].get_name() in bot_users:
        raise NotAPerson("unknown_user", f"No person in Airflow has that {kind}.")
    if not getattr(users[0], "is_active", True):
        raise NotAPerson("inactive_user", "That Airflow user is deactivated.", users[0])
    return users[0]


def _token_for(person: Any) -> str:
    return str(get_auth_manager().generate_jwt(person, expiration_time_in_seconds=_TOKEN_SECONDS))


def _log_in(scope: Any, token: str) -> None:
    # Some versions put a user from a cookie, which outer middleware leaves in the state, before the token.
    scope.get("state", {}).pop("user", None)
    kept = [header for header in scope["headers"] if header[0] not in (b"authorization", b"cookie", _PERSON_HEADER)]
    scope["headers"] = [*kept, (b"authorization", f"Bearer {token}".encode())]


async def _check(headers: Any, bot_users: Collection[str], query: Any) -> dict[str, Any]:
    if not (dag_id := query.get("dag_id")):
        raise Refusal("bad_query", "Name the DAG with dag_id.")
    try:
        person = await _find_person(headers, bot_users)
    except NotAPerson as refusal:
        return {"allowed": False, "reason": refusal.code, "user": describe(refusal.user) if refusal.user else None}
    # By way of a token, to judge the very user that the answer's route would see.
    user = await get_auth_manager().get_user_from_token(_token_for(person))
    reason = await run_in_threadpool(_why_not, user, dag_id, set(query.getlist("assignee")))
    return {"allowed": reason is None, "reason": reason, "user": describe(person)}


def _why_not(user: Any, dag_id: str, assignees: set[str]) -> str | None:
    manager = get_auth_manager()
    if not may_answer_in(dag_id, user):
        return "no_permission"
    if not assignees:
        return None
    # Airflow 3.1 has no is_authorized_hitl_task, and compares the ids.
    if hasattr(manager, "is_authorized_hitl_task"):
        return None if manager.is_authorized_hitl_task(assigned_users=assignees, user=user) else "not_assigned"
    return None if str(user.get_id()) in assignees else "not_assigned"
