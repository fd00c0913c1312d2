"""`hitl-slack doctor`: checks everything that the bot needs, and changes nothing."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack

import aiohttp

from hitl_slack_bot.commands.doctor import slack as slack_checks
from hitl_slack_bot.commands.doctor.database import check_database
from hitl_slack_bot.commands.doctor.deployments import check_routes_everywhere
from hitl_slack_bot.commands.doctor.finding import Finding, unknown
from hitl_slack_bot.commands.doctor.names import Names
from hitl_slack_bot.commands.doctor.settings import Parts, read_settings
from hitl_slack_bot.settings import Settings
from hitl_slack_bot.slack.api import SlackApi
from hitl_slack_bot.slack.directory import Directory


async def examine(
    dag: str | None = None, task: str | None = None, environment: Mapping[str, str] | None = None
) -> list[Finding]:
    findings, parts = read_settings(environment)
    if parts.routing:
        findings += check_routes_everywhere(parts.routing)
    names: asyncio.Future[Names | None] = asyncio.Future()
    async with AsyncExitStack() as stack:
        checks = _check_shared(parts, names, stack), *(each.run(names, dag, task) for each in parts.airflows)
        return findings + [finding for each in await asyncio.gather(*checks) for finding in each]


async def _check_shared(parts: Parts, names: asyncio.Future[Names | None], stack: AsyncExitStack) -> list[Finding]:
    """Sets `names` as soon as Slack has replied, for the Airflows' own checks."""
    (of_slack, slack), (of_database, facts) = await asyncio.gather(
        _reach_slack(parts.slack, stack), check_database(parts.database_url)
    )
    names.set_result(in_slack := Names(*slack, parts.routing, facts) if slack and parts.routing else None)
    checks = [slack_checks.check_cards(slack[0])] if slack else []
    if in_slack:
        checks.append(in_slack.check())
    findings = [*of_database, *of_slack, *(finding for each in await asyncio.gather(*checks) for finding in each)]
    if not in_slack:
        findings.append(unknown("Channels and people", "not checked until the routes and the bot token are right"))
    return findings


async def _reach_slack(
    settings: Settings | None, stack: AsyncExitStack
) -> tuple[list[Finding], tuple[SlackApi, Directory] | None]:
    if settings is None:
        return [unknown("Slack", "not checked until its settings are right")], None
    session = await stack.enter_async_context(aiohttp.ClientSession())
    slack = SlackApi.connect(settings.slack_bot_token.get_secret_value, settings.slack_api_url, session)
    (findings, directory), of_app = await asyncio.gather(
        slack_checks.check_bot_token(slack), slack_checks.check_app_token(settings, session)
    )
    return [*findings, of_app], (slack, directory) if directory else None
