"""Slack's two tokens, the granted scopes, and whether Slack takes our cards."""

import asyncio
import json
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError

from hitl_slack_bot.commands.doctor.finding import Finding, failed, passed, unknown
from hitl_slack_bot.commands.doctor.samples import samples
from hitl_slack_bot.settings import Settings
from hitl_slack_bot.slack.api import SlackApi, SlackBusy, SlackError, SlackRefused
from hitl_slack_bot.slack.directory import Directory

SCOPES = frozenset(
    {
        "channels:history",
        "channels:read",
        "chat:write",
        "commands",
        "groups:history",
        "groups:read",
        "im:history",
        "im:read",
        "im:write",
        "usergroups:read",
        "users:read",
        "users:read.email",
    }
)
_REINSTALL = "update the app from manifest.yaml, and reinstall it in the workspace"
_NO_REPLY = (SlackApiError, aiohttp.ClientError, OSError)


def trouble(subject: str, error: SlackError, cure: str = "see Slack's description of that error") -> Finding:
    if isinstance(error, SlackBusy):
        return unknown(subject, f"{error}: run this again")
    if isinstance(error, SlackRefused):
        return failed(subject, f"{error}: {cure}")
    return failed(subject, f"{error}: check SLACK_API_URL, the network and any proxy")


def trouble_with_scopes(subject: str, error: SlackError) -> Finding:
    missing = isinstance(error, SlackRefused) and error.code == "missing_scope"
    return trouble(subject, error, _REINSTALL) if missing else trouble(subject, error)


async def check_bot_token(slack: SlackApi) -> tuple[list[Finding], Directory | None]:
    try:
        # Once at first: the directory would keep trying a wrong address, while the doctor said nothing.
        await slack.call("auth.test")
        directory, scopes = await asyncio.gather(Directory.of(slack), _check_scopes(slack))
    except SlackError as error:
        cure = "copy SLACK_BOT_TOKEN again from OAuth & Permissions in the app's settings"
        return [trouble("Slack bot token", error, cure)], None
    me = directory.me
    return [passed("Slack bot token", f"accepted, as user {me.user_id} of workspace {me.team_id}"), scopes], directory


async def check_app_token(settings: Settings, session: aiohttp.ClientSession) -> Finding:
    if settings.slack_app_token is None:
        return unknown("Slack signing secret", "only a request from Slack to /slack/events can prove it")
    slack = SlackApi.connect(settings.slack_app_token.get_secret_value, settings.slack_api_url, session)
    try:
        # The address is left unused: a connection would be handed some of the running bot's clicks.
        await slack.call("apps.connections.open")
    except SlackError as error:
        cure = "turn on Socket Mode, and make SLACK_APP_TOKEN with connections:write under Basic Information"
        return trouble("Slack app token", error, cure)
    return passed("Slack app token", "accepted for Socket Mode")


async def check_cards(slack: SlackApi) -> list[Finding]:
    return await asyncio.gather(*(_validate(slack, name, payload) for name, payload in samples().items()))


# These two need more of a reply than `SlackApi` passes on: a header, and where a layout is wrong.


async def _check_scopes(slack: SlackApi) -> Finding:
    try:
        headers = (await slack.client.api_call("auth.test")).headers
    except _NO_REPLY:
        headers = {}
    granted = next((value for name, value in headers.items() if name.lower() == "x-oauth-scopes"), None)
    if granted is None:
        return unknown("Slack scopes", "Slack did not list them; a proxy may drop the x-oauth-scopes header")
    if missing := SCOPES - {scope.strip() for scope in granted.split(",")}:
        return failed("Slack scopes", f"the app lacks {', '.join(sorted(missing))}: {_REINSTALL}")
    return passed("Slack scopes", f"all {len(SCOPES)} are granted")


async def _validate(slack: SlackApi, name: str, payload: dict[str, Any]) -> Finding:
    subject = f"Sample {name}"
    given = {"view": json.dumps(payload)} if "type" in payload else {"blocks": json.dumps(payload["blocks"])}
    try:
        await slack.client.api_call("blocks.validate", data=given)
    except _NO_REPLY as error:
        said = getattr(getattr(error, "response", None), "data", None)
        said = said if isinstance(said, dict) else {}
        if said.get("error") not in ("invalid_blocks", "invalid_view"):
            return unknown(subject, f"Slack did not judge it ({said.get('error') or type(error).__name__})")
        where = "; ".join(f"{each.get('pointer')}: {each.get('message')}" for each in said.get("errors", ()))
        return failed(subject, f"Slack refuses it ({where or said['error']}): upgrade the bot, or report this line")
    return passed(subject, "Slack accepts it")
