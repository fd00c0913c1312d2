from contextlib import aclosing, asynccontextmanager

from hitl_slack_bot.sources.airflow import AirflowClient
from hitl_slack_bot.sources.hitl.client import HitlClient


@asynccontextmanager
async def opened(*arguments, **options):
    async with aclosing(AirflowClient(*arguments, **options)) as airflow:
        yield HitlClient(airflow)
