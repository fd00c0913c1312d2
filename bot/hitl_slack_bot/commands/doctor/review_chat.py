"""Whether the bot would find an agent's review chat."""

from datetime import UTC, datetime

from hitl_slack_bot.commands.doctor.finding import Finding, failed, passed
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError
from hitl_slack_bot.sources.review_chat.client import ChatClient

_SUBJECT = "Review chat"


async def check_review_chat(airflow: AirflowClient, routing: Routing) -> list[Finding]:
    client = ChatClient(airflow)
    try:
        if not await client.is_installed():
            return [passed(_SUBJECT, "not watched, as the API server does not have the common-ai provider")]
        if not routing.names_a_channel:
            return [passed(_SUBJECT, "not watched, as no route has a channel and AgentOperator takes no notifier")]
        since = await client.oldest_active_run() or datetime.now(UTC).isoformat()
        for change in (await client.changes(since, limit=1, offset=0))[0]:
            await client.chat(change.path)
    except AirflowError as error:
        return [failed(_SUBJECT, error)]
    return [passed(_SUBJECT, "watched: an agent's drafts go to the channel of its route, if that has one")]
