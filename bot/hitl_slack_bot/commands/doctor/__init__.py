"""`hitl-slack doctor`: checks everything that the bot needs, and changes nothing."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack

import aiohttp

from hitl_slack_bot.commands.doctor import airflow as airflow_checks
from hitl_slack_bot.commands.doctor import slack as slack_checks
from hitl_slack_bot.commands.doctor.database import check_database
from hitl_slack_bot.commands.doctor.finding import Finding, failed, unknown
from hitl_slack_bot.commands.doctor.guard import check_guard
from hitl_slack_bot.commands.doctor.names import Names
from hitl_slack_bot.commands.doctor.output_reviews import check_output_reviews
from hitl_slack_bot.commands.doctor.routes import check_patterns, check_routes, explain_route
from hitl_slack_bot.commands.doctor.settings import read_settings
from hitl_slack_bot.settings import AirflowSettings, Settings
from hitl_slack_bot.slack.api import SlackApi
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError


async def examine(
    dag: str | None = None, task: str | None = None, environment: Mapping[str, str] | None = None
) -> list[Finding]:
    findings, parts = read_settings(environment)
    routing = parts.routing
    async with AsyncExitStack() as stack:
        (of_slack, slack), (of_airflow, airflow), (of_database, facts) = await asyncio.gather(
            _reach_slack(parts.slack, stack),
            _reach_airflow(parts.airflow, stack),
            check_database(parts.database_url),
        )
        checks = []
        if airflow and parts.airflow:
            checks.append(airflow_checks.check_reading(airflow))
            checks.append(check_output_reviews(airflow))
            if routing and routing.answer_as == "person":
                checks.append(airflow_checks.check_plugin(airflow, routing))
            elif routing:
                checks.append(airflow_checks.check_answering(airflow, parts.airflow))
            if routing:
                checks.append(check_guard(airflow, routing, parts.airflow))
        if airflow and routing:
            checks.append(check_patterns(routing, airflow))
        if slack:
            checks.append(slack_checks.check_cards(slack[0]))
            if routing:
                checks.append(Names(*slack, routing, facts, airflow).check())
        if routing and dag and task:
            checks.append(explain_route(routing, airflow, dag, task))
        of_the_rest = [finding for each in await asyncio.gather(*checks) for finding in each]
    if not (slack and routing):
        of_the_rest.append(unknown("Channels and people", "not checked until the routes and the bot token are right"))
    return [*findings, *(check_routes(routing) if routing else ()), *of_database, *of_slack, *of_airflow, *of_the_rest]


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


async def _reach_airflow(
    settings: AirflowSettings | None, stack: AsyncExitStack
) -> tuple[list[Finding], AirflowClient | None]:
    if settings is None:
        return [unknown("Airflow", "not checked until its settings are right")], None
    findings = []
    try:
        airflow = AirflowClient(settings.host, settings.credentials, ca_file=settings.ca_file)
        stack.push_async_callback(airflow.aclose)
        await airflow.discover()
        findings += airflow_checks.describe(airflow.server, settings.host)
        findings.append(await airflow_checks.check_login(airflow))
    except AirflowError as error:
        return [*findings, failed("Airflow", error)], None
    return findings, airflow
