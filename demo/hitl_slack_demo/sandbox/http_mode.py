"""Slack's signed requests to an app's request URL."""

import json
import time
from urllib.parse import urlencode

import aiohttp
from slack_sdk.signature import SignatureVerifier

from .client import NotAcknowledged
from .validation.checks import Json


async def post_signed(session: aiohttp.ClientSession, url: str, secret: str, kind: str, payload: Json) -> Json | None:
    if kind == "events_api":
        content_type, body = "application/json", json.dumps(payload)
    else:
        form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
        content_type, body = "application/x-www-form-urlencoded", urlencode(form)
    # The app compares this with the real time, whatever the workspace's clock says.
    timestamp = str(int(time.time()))
    headers = {
        "Content-Type": content_type,
        "X-Slack-Request-Timestamp": timestamp,
        "X-Slack-Signature": str(SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)),
    }
    try:
        async with session.post(url, data=body, headers=headers, allow_redirects=False) as response:
            text = await response.text()
    except aiohttp.ClientError as error:
        raise NotAcknowledged(f"The app's request URL failed: {error}") from None
    if response.status != 200:
        raise NotAcknowledged(f"The app's request URL answered {response.status}.")
    if not text:
        return None
    return dict(json.loads(text)) if response.content_type == "application/json" else {"text": text}
