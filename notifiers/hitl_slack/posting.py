"""One message to Slack, at most once, and within a time that nothing on the network can stretch."""

import math
import time
from collections.abc import Mapping
from concurrent.futures import Future
from threading import Thread
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

from hitl_slack.handoff import Message

_CURES = {
    "channel_not_found": "check the name, and invite the app if the channel is private",
    "not_in_channel": "invite the app to the channel",
    "invalid_auth": "put the bot token (xoxb-…) in the connection's password",
    "not_authed": "put the bot token (xoxb-…) in the connection's password",
}


class NotPosted(Exception):
    """Its text is safe to log."""


class _RetryIfTimeAllows(RateLimitErrorRetryHandler):
    """Only a rate limit proves that Slack did not take the message, so nothing else is sent again."""

    def __init__(self, give_up: float) -> None:
        super().__init__(max_retry_count=2)
        self.give_up = give_up

    def _can_retry(self, *, response: Any = None, **_: Any) -> bool:
        if response is None or response.status_code != 429:
            return False
        wait = next((int(value[0]) for name, value in response.headers.items() if name.lower() == "retry-after"), 1)
        # The SDK adds up to a second of jitter, and the call itself needs one.
        return time.monotonic() + wait + 2 < self.give_up


def post(token: str, extras: Mapping[str, Any], channel: str, message: Mapping[str, Any], give_up: float) -> Message:
    """`give_up` is a time on the monotonic clock."""
    if (seconds := give_up - time.monotonic()) <= 0:
        raise NotPosted("Slack used up the time that a task waits for it")
    client = WebClient(
        token.strip(),
        base_url=f"{(_extra(extras, 'base_url') or WebClient.BASE_URL).strip().rstrip('/')}/",
        proxy=_extra(extras, "proxy"),
        timeout=math.ceil(seconds),
        retry_handlers=[_RetryIfTimeAllows(give_up)],
    )
    posted: Future[Message] = Future()

    def send() -> None:
        try:
            reply = client.chat_postMessage(channel=channel, **message)
            posted.set_result({"channel_id": reply["channel"], "ts": reply["ts"]})
        except Exception as error:
            posted.set_exception(NotPosted(_explain(error)))

    # A socket's timeout bounds neither a DNS lookup nor a reply that drips, and a pool's thread would delay exit.
    Thread(target=send, daemon=True).start()
    try:
        return posted.result(seconds)
    except TimeoutError:
        raise NotPosted("Slack did not reply in time") from None


def _extra(extras: Mapping[str, Any], name: str) -> str | None:
    """Older versions of the Slack provider's connection form saved each key with a prefix."""
    return extras.get(name) or extras.get(f"extra__slack__{name}") or None


def _explain(error: Exception) -> str:
    if isinstance(error, SlackApiError):
        code = str(error.response.get("error") if hasattr(error.response, "get") else "an unreadable reply")[:100]
        return f"Slack said {code}" + (f": {_CURES[code]}" if code in _CURES else "")
    # Other errors can quote the request's headers, and so the token.
    return f"Slack could not be reached: {error if isinstance(error, OSError) else type(error).__name__}"
