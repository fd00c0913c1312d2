"""The connection over which Slack sends clicks in Socket Mode."""

from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from hitl_slack_bot.runtime.proxies import proxy_for
from hitl_slack_bot.slack.api import SlackApi


def socket_handler(app: AsyncApp, slack: SlackApi) -> AsyncSocketModeHandler:
    """`slack` calls with the app token."""
    handler = AsyncSocketModeHandler(app, slack.client.token, web_client=slack.client, ping_interval=5)

    async def issue_url() -> str:
        url = str((await slack.call_with_retries("apps.connections.open"))["url"])
        handler.client.proxy = proxy_for(url)
        return url

    # The SDK's own method keeps the first token for ever, and its choice of proxy ignores NO_PROXY.
    handler.client.issue_new_wss_url = issue_url  # type: ignore[method-assign]
    return handler
