"""`hitl-slack status`: prints what is waiting. It only reads, so it is safe beside a running bot."""

import asyncio
import time
from contextlib import AsyncExitStack, aclosing
from typing import TextIO

import aiohttp

from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.commands.status import formats
from hitl_slack_bot.commands.status.survey import Survey, Waiting
from hitl_slack_bot.commands.terminal import inert
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.runtime.timing import Timing
from hitl_slack_bot.settings import Settings
from hitl_slack_bot.settings.variables import with_variables_of
from hitl_slack_bot.slack.api import TIMEOUT, SlackApi
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError
from hitl_slack_bot.sources.hitl.client import HitlClient
from hitl_slack_bot.sources.hitl.source import HitlSource
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.store import Store

# Only the first reply has a limit of its own, since a long list takes long to read.
_FIRST_REPLY_WITHIN = 20.0


async def status(settings: Settings, out: TextIO, errors: TextIO, *, style: str) -> bool:
    """Says whether every Airflow was read."""
    async with AsyncExitStack() as stack:
        database = Database.at(settings.database_url)
        stack.push_async_callback(database.close)
        if await database.schema() is None:
            raise Problem(
                f"The bot has never used {database.file or 'this database'}: "
                "set HITL_SLACK_DATABASE_URL as the bot has it, or run this in the bot's folder"
            )
        session = await stack.enter_async_context(aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT)))
        slack = SlackApi.connect(settings.slack_bot_token.get_secret_value, settings.slack_api_url, session)
        surveys = await asyncio.gather(*(_survey(each, settings, Store(database), slack) for each in settings.airflows))
    read = [each for each in surveys if not isinstance(each, Problem)]
    if read:
        waiting = sorted((request for each in read for request in each), key=lambda request: request.since)
        formats.WRITERS[style](waiting, time.time(), out)
        out.flush()
    complaints = [f"Warning: {problem}" for problem in settings.routing.problems]
    complaints += [f"Error: {each}" for each in surveys if isinstance(each, Problem)]
    errors.writelines(f"{inert(each)}\n" for each in complaints)
    return len(read) == len(surveys)


async def _survey(deployment: str, settings: Settings, store: Store, slack: SlackApi) -> list[Waiting] | Problem:
    airflow, routing = settings.airflows[deployment], settings.routing.of(deployment)
    try:
        client = AirflowClient(airflow.host, airflow.credentials, deployment=deployment, ca_file=airflow.ca_file)
        async with aclosing(client):
            urls = airflow.host, airflow.public_url
            source = HitlSource(HitlClient(client), routing, *urls, Timing(), Metrics(), time.time)
            await asyncio.wait_for(source.client.waiting(limit=1), _FIRST_REPLY_WITHIN)
            return await Survey(source, store, slack).waiting()
    except AirflowError as error:
        why = str(error)
    except TimeoutError:
        why = f"Airflow did not reply within {_FIRST_REPLY_WITHIN:g} s: check AIRFLOW_HOST, and the API server's load"
    return Problem(f"{routing.name and f'[{routing.name}] '}{with_variables_of(deployment, why)}")
