"""Runs call-a-human-mcp's Slack channel, unchanged, in its own environment. Arguments: a channel id, then subjects."""

import os
import sys
import threading
from typing import Any

from call_a_human_mcp.channels.slack import SlackChannel
from call_a_human_mcp.config import Config
from call_a_human_mcp.request import HumanRequest
from slack_sdk.web.base_client import BaseClient


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host != "127.0.0.1":
            raise PermissionError(f"The benchmark stays on loopback, and {host} is not")


sys.addaudithook(stay_on_loopback)
# It has no setting for Slack's address, so the SDK's default is what changes.
BaseClient.__init__.__defaults__ = tuple(
    os.environ["SLACK_API_URL"] if default == BaseClient.BASE_URL else default
    for default in BaseClient.__init__.__defaults__ or ()
)
channel = SlackChannel(
    Config(
        channel="slack",
        timeout=600,
        slack_bot_token=os.environ["SLACK_BOT_TOKEN"],
        slack_app_token=os.environ["SLACK_APP_TOKEN"],
        slack_channel_id=sys.argv[1],
    )
)
channel.start()
for subject in sys.argv[2:]:
    threading.Thread(target=channel.request_approval, args=[HumanRequest(action=subject)]).start()
threading.Event().wait()
