"""A payload as its readers meet it: the text that they see, and who is notified."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from .checks import Json

_MENTION = re.compile(r"<(?:@([UW]\w+)|!subteam\^(\w+)|!(here|channel|everyone|group))(?:\|[^>]*)?>")
_BARE_NAME = re.compile(r"(?<![^\W_])(?<![/@])@([^\W_](?:[\w.-]*[^\W_])?)")
_BRACKETS = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_MENTIONED = {"user": "user_id", "usergroup": "usergroup_id", "broadcast": "range"}
_SHOWN_KEYS = ("title", "label", "text", "fields", "elements", "element", "accessory", "hint", "blocks")


def objects_in(value: Any) -> Iterator[Json]:
    """Every JSON object in the value, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            if not isinstance(each, str):
                yield from objects_in(each)


def pings_in(payload: Json | list[Json]) -> list[str]:
    """Whom a message, or a list of blocks, would notify.

    Gives user ids, group ids, `here`, `channel` and `everyone`, and `@name` for a bare name that Slack would look up.
    """
    message: Json = payload if isinstance(payload, dict) else {"blocks": payload}
    links_names = message.get("link_names") in (True, "true", "1") or message.get("parse") == "full"
    pings = list(_pings_in_mrkdwn(message.get("text") or "", links_names))
    for each in objects_in([message.get("blocks"), message.get("attachments")]):
        kind = each.get("type")
        if kind in ("mrkdwn", "markdown"):
            pings += _pings_in_mrkdwn(each["text"], not each.get("verbatim"))
        elif kind in _MENTIONED:
            pings.append(each[_MENTIONED[kind]])
    return list(dict.fromkeys(pings))


def _pings_in_mrkdwn(text: str, links_names: bool) -> Iterator[str]:
    for user, group, broadcast in _MENTION.findall(text):
        yield user or group or broadcast.replace("group", "channel")
    if links_names:
        for name in _BARE_NAME.findall(_BRACKETS.sub(" ", text)):
            yield name.lower() if name.lower() in ("here", "channel", "everyone") else f"@{name}"


def visible_text(blocks: Any) -> str:
    """What a person reads in these blocks, a line for each part. Mentions show as `@id`, and dates in UTC."""
    if isinstance(blocks, list | tuple):
        return "\n".join(text for each in blocks if (text := visible_text(each)))
    match blocks:
        case {"type": "plain_text" | "raw_text" | "text" | "markdown", "text": str(text)}:
            return text
        case {"type": "mrkdwn", "text": str(text)}:
            return _unescaped(_BRACKETS.sub(_bracket_text, text))
        case {"type": "link"}:
            return str(blocks.get("text", blocks["url"]))
        case {"type": "user" | "usergroup" | "broadcast" as kind}:
            return f"@{blocks[_MENTIONED[kind]]}"
        case {"type": "channel"}:
            return f"#{blocks['channel_id']}"
        case {"type": "emoji"}:
            return f":{blocks['name']}:"
        case {"type": "date"}:
            return re.sub(r"\{.*\}", _moment(blocks["timestamp"]), blocks["format"])
        case {"type": "rich_text_section" | "rich_text_quote" | "rich_text_preformatted"}:
            return "".join(visible_text(each) for each in blocks["elements"])
        case {"type": "table"}:
            return "\n".join(" | ".join(visible_text(cell) for cell in row) for row in blocks["rows"])
        case {"type": "radio_buttons" | "checkboxes"}:
            return visible_text([[option["text"], option.get("description")] for option in blocks["options"]])
        case dict():
            return visible_text([blocks.get(key) for key in _SHOWN_KEYS])
    return ""


def _bracket_text(found: re.Match[str]) -> str:
    target, label = found.groups()
    if moment := re.match(r"!date\^([0-9]{1,11})\^", target):
        return label or _moment(int(moment[1]))
    return label or re.sub(r"^!(subteam\^)?", "@", target)


def _moment(timestamp: int) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
