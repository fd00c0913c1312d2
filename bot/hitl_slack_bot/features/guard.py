"""Keeps the plugin's copy of the routes in step, so that Airflow holds their rules even while the bot is down."""

import structlog

from hitl_slack_bot.sources.airflow import AirflowClient

log = structlog.get_logger()

PUBLISH_EVERY = 60


async def publish_routes(airflow: AirflowClient) -> None:
    """Again and again, since the plugin may be installed, or Airflow's database restored, at any time."""
    held = await airflow.held_routes()
    if held is not None and held != airflow.routing.for_guard:
        await airflow.publish_routes()
        log.info("published the routes to Airflow's guard", routes=len(airflow.routing.for_guard))
