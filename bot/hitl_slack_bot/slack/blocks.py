"""The limits of Slack's blocks, and how text is kept from acting as markup."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from hitl_slack.names import is_group_id, is_user_id
from hitl_slack_bot.core.form.values import printable
from hitl_slack_bot.core.wording import shorten

Block = dict[str, Any]

MESSAGE_BLOCKS = 50
VIEW_BLOCKS = 100
# Undocumented: `msg_blocks_too_long` is reported from about 11,300 characters.
MESSAGE_SIZE = 8_000
VIEW_SIZE = 250_000
SECTION_TEXT = 3_000
HEADER_TEXT = 150
BUTTON_TEXT = 75
BUTTON_URL = 3_000
CONFIRM_TEXT = 300
OPTION_TEXT = 75
SELECT_OPTIONS = 100
CHECKBOX_OPTIONS = 10
INPUT_TEXT = 3_000
INPUT_PART = 2_400
"""How much of a long text starts out in each of its inputs, which leaves room to add to it."""
LABEL_TEXT = 2_000
VIEW_TITLE = 24
TABLE_ROWS = 100
TABLE_COLUMNS = 20
TABLE_TEXT = 10_000

NO_UNFURL = {"unfurl_links": False, "unfurl_media": False}

_NOTIFICATION_TEXT = 300
_MOMENT = "{date_short_pretty} at {time}"


def size(value: object) -> int:
    """A layout's size in bytes, as `MESSAGE_SIZE` and `VIEW_SIZE` count it."""
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def escape(text: str) -> str:
    """For a message's top-level `text`, the one place where Slack reads markup that cannot be turned off."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def plain(text: str, limit: int = SECTION_TEXT) -> Block:
    return {
        "type": "plain_text",
        "text": shorten(printable(text), limit) if text.strip() else "(empty)",
        "emoji": False,
    }


def section(text: str) -> Block:
    return {"type": "section", "text": plain(text)}


def context(text: str) -> Block:
    return {"type": "context", "elements": [plain(text)]}


def span(text: str, **style: bool) -> Block:
    return {"type": "text", "text": printable(text) or " "} | ({"style": style} if style else {})


def paragraph(*elements: Block) -> Block:
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(elements)}]}


def button(text: str, action_id: str, **more: Any) -> Block:
    given = {name: value for name, value in more.items() if value is not None}
    return {"type": "button", "text": plain(text, BUTTON_TEXT), "action_id": action_id, **given}


def modal(title: str, blocks: list[Block], *, submit: str | None = None, **more: Any) -> Block:
    view = {"type": "modal", "title": plain(title, VIEW_TITLE), "blocks": blocks, **more}
    if submit is None:
        return view | {"close": plain("Close")}
    return view | {"submit": plain(submit, VIEW_TITLE), "close": plain("Cancel")}


def title(text: str) -> Block:
    if len(printable(text)) <= HEADER_TEXT and "\n" not in text:
        return {"type": "header", "text": plain(text, HEADER_TEXT)}
    return paragraph(span(text, bold=True))


def actions(*buttons: Block) -> Block:
    return {"type": "actions", "elements": list(buttons)}


def moment(at: float) -> Block:
    """A time in rich text, which Slack shows in the reader's zone."""
    return {"type": "date", "timestamp": int(at), "format": _MOMENT, "fallback": _in_utc(at)}


def timed(before: str, at: float, after: str) -> Block:
    """As `moment`, but for a context block, which has no rich text. The words around it must be the bot's own."""
    return {"type": "mrkdwn", "text": f"{before}<!date^{int(at)}^{_MOMENT}|{_in_utc(at)}>{after}", "verbatim": True}


def _in_utc(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"


def people(names: Sequence[str]) -> list[Block]:
    """Mentions for user and group ids, and text for anything else."""
    elements: list[Block] = []
    for name in names:
        if elements:
            elements.append(span(", "))
        if is_user_id(name):
            elements.append({"type": "user", "user_id": name})
        elif is_group_id(name):
            elements.append({"type": "usergroup", "usergroup_id": name})
        else:
            elements.append(span(name))
    return elements


def content(text: str, blocks: list[Block]) -> dict[str, Any]:
    """A whole message. `text` is what a notification shows."""
    return {"text": escape(shorten(printable(text), _NOTIFICATION_TEXT)), "blocks": blocks}
