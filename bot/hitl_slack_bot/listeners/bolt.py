"""The Bolt app."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.logger import get_bolt_logger
from slack_bolt.middleware.async_builtins import AsyncRequestVerification

from hitl_slack_bot.listeners.bulk import Bulk
from hitl_slack_bot.listeners.buttons import Buttons, NotStored
from hitl_slack_bot.listeners.forms import Forms
from hitl_slack_bot.listeners.reading import Reading
from hitl_slack_bot.listeners.responder import Payload
from hitl_slack_bot.slack.actions import Verb
from hitl_slack_bot.slack.directory import Identity

Handler = Callable[[Payload], Awaitable[dict[str, Any] | None]]


def bolt_app(
    me: Identity, signing_secret: Callable[[], str] | None, buttons: Buttons, forms: Forms, reading: Reading, bulk: Bulk
) -> AsyncApp:
    identity = AuthorizeResult(enterprise_id=None, team_id=me.team_id, bot_id=me.bot_id, bot_user_id=me.user_id)

    async def authorize() -> AuthorizeResult:
        return identity

    async def verify(
        req: AsyncBoltRequest, resp: BoltResponse, next_: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse:
        assert signing_secret
        return await AsyncRequestVerification(signing_secret()).async_process(req=req, resp=resp, next=next_)

    app = AsyncApp(
        name="hitl-slack",
        logger=get_bolt_logger(AsyncApp),
        authorize=authorize,
        # Bolt's built-in check would keep the first secret after a rotation.
        request_verification_enabled=False,
        before_authorize=verify if signing_secret else None,
        # Otherwise Bolt looks for the acknowledgement only every 10 ms.
        process_before_response=True,
    )
    handlers: dict[str, Handler] = {
        Verb.CHOOSE: buttons.click,
        Verb.ENDORSE: buttons.click,
        Verb.WITHDRAW: buttons.click,
        Verb.FORM: forms.open,
        Verb.AGREE: forms.open,
        Verb.SHOW: reading.show_all,
        Verb.LIST: reading.open_group,
        Verb.PAGE: reading.change_page,
        Verb.BULK: bulk.offer,
    }

    async def button(body: Payload) -> None:
        # A link button needs nothing but its acknowledgement.
        if handler := handlers.get(body["actions"][0]["action_id"].partition(":")[0]):
            await handler(body)

    anything = re.compile("")
    app.block_action(anything)(_acknowledged(button))
    app.view_submission(Verb.FORM)(_acknowledged(forms.submit))
    app.view_submission(Verb.BULK)(_acknowledged(bulk.confirm))
    app.block_suggestion(anything)(_acknowledged(forms.suggest))
    # Slack sends an app only its own commands, so this one may be renamed in the manifest.
    app.command(anything)(_acknowledged(reading.open_inbox))
    app.event("app_home_opened")(_acknowledged(reading.open_home))
    return app


def _acknowledged(handler: Handler) -> Callable[..., Awaitable[BoltResponse]]:
    async def listener(ack: AsyncAck, body: Payload) -> BoltResponse:
        try:
            return await ack(**(await handler(body) or {}))
        except NotStored:
            return BoltResponse(status=503)

    return listener
