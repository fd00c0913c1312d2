"""The plain message with a link. It says nothing that stops being true when the request ends."""

from collections.abc import Iterable
from html import escape
from typing import Any
from urllib.parse import quote

from hitl_slack.names import is_group_id, is_user_id

BLOCK_ID = "hitl-link"

_SECTION_TEXT = 3000
_MOST_MENTIONS = 100


def link_message(subject: str, source: str, link: str, mention: Iterable[str]) -> dict[str, Any]:
    """Arguments for chat.postMessage. E-mails and @handles need a lookup, so are left to the bot."""
    pings = [ping for name in mention if (ping := _ping(name))][:_MOST_MENTIONS]
    anchor = f"<{_escape(quote(link, safe=':/%[]@?=&#+'))}|Open in Airflow>"
    title = _plain(subject if subject.strip() else source)
    blocks = [
        {"type": "section", "block_id": BLOCK_ID, "text": title},
        {"type": "context", "elements": [_plain(source), _markup(anchor)]},
    ]
    if pings:
        blocks.append({"type": "section", "text": _markup(" ".join(pings))})
    return {
        "text": " ".join([*pings, _escape(title["text"][:500]), anchor]),
        "blocks": blocks,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _ping(name: str) -> str | None:
    if is_user_id(name):
        return f"<@{name}>"
    return f"<!subteam^{name}>" if is_group_id(name) else None


def _escape(text: str) -> str:
    return escape(text, quote=False)


def _plain(text: str) -> dict[str, Any]:
    shown = text if len(text) <= _SECTION_TEXT else f"{text[: _SECTION_TEXT - 1]}…"
    return {"type": "plain_text", "text": shown, "emoji": False}


def _markup(text: str) -> dict[str, Any]:
    return {"type": "mrkdwn", "text": text, "verbatim": True}
