"""Swaps the bot's token for the person's on one route, so that Airflow's own rules decide and it records who."""

import logging
import re
from typing import Any
from urllib.parse import unquote

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.models.dag import DagModel
from jwt import InvalidTokenError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, QueryParams
from starlette.responses import JSONResponse

from hitl_slack.protocol import AUTH_SCHEME, CHECK_PATH, PERSON_HEADER, PERSON_KINDS, PLUGIN_HEADER
from hitl_slack.users import describe, lookup_for

log = logging.getLogger(__name__)

_PERSON_HEADER = PERSON_HEADER.lower().encode()
_PLUGIN_HEADER = (PLUGIN_HEADER.lower().encode(), b"1")
_ANSWER_PATH = re.compile(r"/api/v2/dags/[^/]+/dagRuns/[^/]+/taskInstances/[^/]+/-?[0-9]+/hitlDetails")
_TOKEN_SECONDS = 30


class Refusal(Exception):
    def __init__(self, code: str, message: str, status: int = 403) -> None:
        self.code, self.message, self.status = code, message, status

    def response(self) -> Any:
        return JSONResponse({"detail": {"hitl_slack": self.code, "message": self.message}}, self.status)


class NotAPerson(Refusal):
    def __init__(self, code: str, message: str, user: Any = None) -> None:
        super().__init__(code, message)
        self.user = user


class AnswerAsPerson:
    def __init__(self, app: Any, bot_user: str) -> None:
        self.app = app
        self.bot_user = bot_user

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http" or not any(name == _PERSON_HEADER for name, _ in scope["headers"]):
            await self.app(scope, receive, send)
            return

        async def send_marked(message: Any) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", []), _PLUGIN_HEADER]}
            await send(message)

        try:
            respond = await self._decide(scope)
        except Refusal as refusal:
            respond = refusal.response()
        except Exception:
            log.exception("Could not act for a person")
            respond = Refusal("error", "The plugin failed. The API server's log says why.", 500).response()
        await respond(scope, receive, send_marked)

    async def _decide(self, scope: Any) -> Any:
        """The ASGI app that is to reply."""
        path = _route_path(scope)
        is_check = scope["method"] == "GET" and path == CHECK_PATH
        if not is_check and not (scope["method"] == "PATCH" and _ANSWER_PATH.fullmatch(path)):
            raise Refusal("wrong_route", f"{PERSON_HEADER} is only for answering a request.")
        headers = Headers(scope=scope)
        bot = await self._authenticate(headers)
        if is_check:
            return JSONResponse(await _check(headers, bot, QueryParams(scope["query_string"])))
        _log_in(scope, _token_for(await _find_person(headers, bot)))
        return self.app

    async def _authenticate(self, headers: Any) -> Any:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != AUTH_SCHEME.lower():
            raise Refusal("wrong_scheme", f"With {PERSON_HEADER}, send `Authorization: {AUTH_SCHEME} <token>`.")
        try:
            caller = await get_auth_manager().get_user_from_token(token.strip())
        except InvalidTokenError:
            raise Refusal("bad_token", "The token is invalid or has expired.", 401) from None
        if caller.get_name() != self.bot_user or not getattr(caller, "is_active", True):
            raise Refusal("wrong_caller", "Only the account in [hitl_slack] bot_user may answer for a person.")
        return caller


def _route_path(scope: Any) -> str:
    """A proxy may or may not have cut the base URL's prefix off."""
    path: str = scope["path"]
    prefix = scope.get("root_path", "")
    return path.removeprefix(prefix) if path.startswith(f"{prefix}/") else path


async def _find_person(headers: Any, bot: Any) -> Any:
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
    if not users or str(users[0].get_id()) == str(bot.get_id()):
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


async def _check(headers: Any, bot: Any, query: Any) -> dict[str, Any]:
    if not (dag_id := query.get("dag_id")):
        raise Refusal("bad_query", "Name the DAG with dag_id.")
    try:
        person = await _find_person(headers, bot)
    except NotAPerson as refusal:
        return {"allowed": False, "reason": refusal.code, "user": describe(refusal.user) if refusal.user else None}
    # By way of a token, to judge the very user that the answer's route would see.
    user = await get_auth_manager().get_user_from_token(_token_for(person))
    reason = await run_in_threadpool(_why_not, user, dag_id, set(query.getlist("assignee")))
    return {"allowed": reason is None, "reason": reason, "user": describe(person)}


def _why_not(user: Any, dag_id: str, assignees: set[str]) -> str | None:
    manager = get_auth_manager()
    dag = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
    if not manager.is_authorized_dag(method="PUT", access_entity=DagAccessEntity.HITL_DETAIL, details=dag, user=user):
        return "no_permission"
    if not assignees:
        return None
    # Airflow 3.1 has no is_authorized_hitl_task, and compares the ids.
    if hasattr(manager, "is_authorized_hitl_task"):
        return None if manager.is_authorized_hitl_task(assigned_users=assignees, user=user) else "not_assigned"
    return None if str(user.get_id()) in assignees else "not_assigned"
