"""Recognises the bot's own calls to the plugin, and refuses them in a form that the bot can read."""

import logging
from collections.abc import Awaitable, Collection
from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.models.dag import DagModel
from jwt import InvalidTokenError
from starlette.responses import JSONResponse

from hitl_slack.protocol import AUTH_SCHEME, PLUGIN_HEADER

log = logging.getLogger(__name__)


class Refusal(Exception):
    def __init__(self, code: str, message: str, status: int = 403) -> None:
        self.code, self.message, self.status = code, message, status

    def response(self) -> Any:
        return JSONResponse({"detail": {"hitl_slack": self.code, "message": self.message}}, self.status)


def route_path(scope: Any) -> str:
    """A proxy may or may not have cut the base URL's prefix off."""
    path: str = scope["path"]
    prefix = scope.get("root_path", "")
    return path.removeprefix(prefix) if path.startswith(f"{prefix}/") else path


def is_bot(user: Any, bot_users: Collection[str]) -> bool:
    return user.get_name() in bot_users and bool(getattr(user, "is_active", True))


def may_answer_in(dag_id: str, user: Any) -> bool:
    dag = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
    answers = DagAccessEntity.HITL_DETAIL
    return bool(get_auth_manager().is_authorized_dag(method="PUT", access_entity=answers, details=dag, user=user))


async def require_bot(headers: Any, bot_users: Collection[str]) -> None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() != AUTH_SCHEME.lower():
        raise Refusal("wrong_scheme", f"Send `Authorization: {AUTH_SCHEME} <token>`.")
    try:
        caller = await get_auth_manager().get_user_from_token(token.strip())
    except InvalidTokenError:
        raise Refusal("bad_token", "The token is invalid or has expired.", 401) from None
    if not is_bot(caller, bot_users):
        raise Refusal("wrong_caller", "The plugin serves only the account that AIRFLOW__HITL_SLACK__BOT_USER names.")


async def reply_to_bot(responder: Awaitable[Any], scope: Any, receive: Any, send: Any) -> None:
    """`responder` gives the ASGI app that is to reply, or raises a Refusal."""
    try:
        respond = await responder
    except Refusal as refusal:
        respond = refusal.response()
    except Exception:
        log.exception("Could not serve the Slack bot")
        respond = Refusal("error", "The plugin failed. The API server's log says why.", 500).response()

    async def send_marked(message: Any) -> None:
        await send(with_header(message, PLUGIN_HEADER))

    await respond(scope, receive, send_marked)


def with_header(message: Any, name: str) -> Any:
    if message["type"] != "http.response.start":
        return message
    return {**message, "headers": [*message.get("headers", []), (name.lower().encode(), b"1")]}
