"""The ids and values by which the bot knows its own messages, buttons and forms."""

from enum import StrEnum
from typing import Any

from pydantic import ValidationError

from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.question import Frozen
from hitl_slack_bot.core.snapshot import Attempt
from hitl_slack_bot.slack.blocks import Block

_MARK = "hitl:"


class Verb(StrEnum):
    CHOOSE = "choose"
    FORM = "form"
    ENDORSE = "endorse"
    WITHDRAW = "withdraw"
    SHOW = "show"
    LINK = "link"
    LIST = "list"
    PAGE = "page"
    BULK = "bulk"

    def id(self, detail: object = "") -> str:
        return f"{self}:{detail}"


def detail_of(action: dict[str, Any]) -> str:
    return str(action["action_id"]).partition(":")[2]


class FormState(Frozen):
    """A form's `private_metadata`: its submission carries no channel or message."""

    key: str
    chosen: int | None
    place: Place


def marked(blocks: list[Block], message_id: str) -> list[Block]:
    """Message metadata is not dependable, so a message carries its id as that of its first block."""
    return [blocks[0] | {"block_id": _MARK + message_id}, *blocks[1:]]


def mark_of(message: dict[str, Any]) -> str | None:
    block_id = str((message.get("blocks") or [{}])[0].get("block_id", ""))
    return block_id.removeprefix(_MARK) if block_id.startswith(_MARK) else None


def attempt_of(message: dict[str, Any]) -> Attempt | None:
    """An open card or parent names its attempt in the value of its link button."""
    for block in message.get("blocks", ()):
        for element in block["elements"] if block.get("type") == "actions" else ():
            if element.get("action_id") == Verb.LINK.id() and "value" in element:
                try:
                    return Attempt.model_validate_json(element["value"])
                except ValidationError:
                    return None
    return None


def place_of(payload: dict[str, Any]) -> Place:
    """Where a button was clicked. Home and the lists keep their place in `private_metadata`."""
    if view := payload.get("view"):
        return Place.model_validate_json(view["private_metadata"] or "{}").model_copy(update={"view_id": view["id"]})
    message = payload.get("message") or {}
    thread_ts = message.get("thread_ts")
    return Place(channel=payload["channel"]["id"], thread_ts=thread_ts if thread_ts != message.get("ts") else None)
