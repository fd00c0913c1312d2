"""Tells the hook who is answering, and serves the bot's calls about its routes."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from airflow.api_fastapi.core_api.security import bearer_scheme, get_user, oauth2_scheme
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from hitl_slack import published
from hitl_slack.callers import Refusal, is_bot, reply_to_bot, require_bot, route_path, with_header
from hitl_slack.decision import read_people
from hitl_slack.guard import hook, records, review_chat
from hitl_slack.protocol import DECISION_HEADER, GUARD_PATH, PEOPLE_KEY

# In the ASGI scope: the person for whose token the bot's has been swapped.
FROM_BOT = "hitl_slack.from_bot"


class Guard:
    def __init__(self, app: Any, bot_users: Collection[str]) -> None:
        self.app = app
        self.bot_users = bot_users
        self._bot_login: tuple[str, Any] | None = None
        hook.install()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
        # Loose on purpose. An answer that this missed would still reach the hook, as one from an unknown user.
        elif scope["method"] == "PATCH" and "hitlDetails" in scope["path"]:
            await self._answer(scope, receive, send)
        elif option := review_chat.ending_option(scope):
            await self._end_review(option, scope, receive, send)
        elif scope["path"].endswith(GUARD_PATH) and route_path(scope) == GUARD_PATH:
            await reply_to_bot(self._routes(Request(scope, receive)), scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _identify(self, request: Any, receive: Any) -> tuple[hook.Caller, Any]:
        """Who is calling, and the `receive` to pass on, since the bot's body is read here."""
        caller, from_bot = hook.Caller(self.bot_users), request.scope.get(FROM_BOT)
        caller.user = from_bot or await self._user(request)
        if caller.user and (from_bot or is_bot(caller.user, self.bot_users)):
            body = await request.body()
            caller.is_bot, receive = True, _replaying(body, receive)
            with suppress(ValueError, TypeError, KeyError):
                caller.people = read_people(json.loads(body)[PEOPLE_KEY])
        return caller, receive

    async def _end_review(self, option: str, scope: Any, receive: Any, send: Any) -> None:
        request, overrode, is_taken = Request(scope, receive), [], False
        caller, receive = await self._identify(request, receive)
        if option == "Approve" and not caller.is_bot:
            try:
                overrode = await run_in_threadpool(review_chat.admit, request.query_params, caller)
            except HTTPException as refusal:
                await JSONResponse({"detail": refusal.detail}, refusal.status_code)(scope, receive, send)
                return

        async def send_marked(message: Any) -> None:
            nonlocal is_taken
            is_taken |= message.get("status") == 200
            await send(with_header(message, DECISION_HEADER) if is_taken and caller.people else message)

        await self.app(scope, receive, send_marked)
        # Only now, as the provider may commit after it has replied.
        if is_taken:
            await run_in_threadpool(review_chat.record, request.query_params, caller, option, overrode)

    async def _answer(self, scope: Any, receive: Any, send: Any) -> None:
        caller, receive = await self._identify(Request(scope, receive), receive)

        async def send_marked(message: Any) -> None:
            await send(with_header(message, DECISION_HEADER) if caller.decision_stored else message)

        token = hook.caller.set(caller)
        try:
            await self.app(scope, receive, send_marked)
        finally:
            hook.caller.reset(token)

    async def _user(self, request: Any) -> Any:
        """Airflow's route checks the login again, so a bad one is left to it and the bot's can be remembered."""
        header = request.headers.get("authorization")
        if self._bot_login and header == self._bot_login[0]:
            return self._bot_login[1]
        try:
            user = await get_user(request, await oauth2_scheme(request), await bearer_scheme(request))
        except HTTPException:
            return None
        if header and "cookie" not in request.headers and is_bot(user, self.bot_users):
            self._bot_login = header, user
        return user

    async def _routes(self, request: Any) -> Any:
        await require_bot(request.headers, self.bot_users)
        if request.method == "PUT":
            try:
                routes = published.from_json((await request.json())["routes"])
            except (ValueError, TypeError, KeyError) as error:
                raise Refusal("bad_routes", f"Upgrade the plugin to the bot's release: {error}", 422) from None
            await run_in_threadpool(records.store_routes, routes)
        elif request.method != "GET":
            raise Refusal("wrong_route", "Use GET or PUT.", 405)
        held = await run_in_threadpool(records.held_routes)
        return JSONResponse({"routes": None if held is None else published.as_json(held)})


def _replaying(body: bytes, receive: Any) -> Any:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Any:
        return unread.pop() if unread else await receive()

    return replay
