"""`hitl-slack status`: prints what is waiting. It only reads, so it is safe beside a running bot."""

import time
from contextlib import AsyncExitStack
from typing import TextIO

import aiohttp

from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.commands.status import formats
from hitl_slack_bot.commands.status.survey import Survey
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.runtime.timing import Timing
from hitl_slack_bot.settings import Settings
from hitl_slack_bot.slack.api import TIMEOUT, SlackApi
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError
from hitl_slack_bot.sources.hitl.client import HitlClient
from hitl_slack_bot.sources.hitl.source import HitlSource
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.store import Store


async def status(settings: Settings, out: TextIO, *, style: str) -> None:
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
        try:
            main = settings.airflows[""]
            airflow = AirflowClient(main.host, main.credentials, ca_file=main.ca_file)
            stack.push_async_callback(airflow.aclose)
            urls = main.host, main.public_url
            source = HitlSource(HitlClient(airflow), settings.routing, *urls, Timing(), Metrics(), time.time)
            waiting = await Survey(source, Store(database), slack).waiting()
        except AirflowError as error:
            raise Problem(str(error)) from None
    formats.WRITERS[style](waiting, time.time(), out)
    out.flush()
