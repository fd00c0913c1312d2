"""The ids and values by which the bot knows its own messages, buttons and forms."""

from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.question import Frozen
from hitl_slack_bot.core.snapshot import Attempt
from hitl_slack_bot.slack.blocks import Block

_MARK = "hitl:"
_REVISION = "revision:"
_DRAFT = "@"


class Verb(StrEnum):
    CHOOSE = "choose"
    FORM = "form"
    ENDORSE = "endorse"
    AGREE = "agree"
    """As ENDORSE, by way of a form that asks for a reason."""
    WITHDRAW = "withdraw"
    SHOW = "show"
    LINK = "link"
    LIST = "list"
    PAGE = "page"
    BULK = "bulk"

    def id(self, detail: object = "") -> str:
        return f"{self}:{detail}"


def detail_of(action: dict[str, Any]) -> str:
    return str(action["action_id"]).partition(":")[2].partition(_DRAFT)[0]


def for_draft(button: Block, number: int | None) -> Block:
    """One card shows each of an agent's drafts in turn, so a button says which draft it was drawn under."""
    return button | {"action_id": f"{button['action_id']}{_DRAFT}{number}"} if number else button


def draft_of(action: dict[str, Any]) -> int | None:
    number = str(action["action_id"]).partition(_DRAFT)[2]
    return int(number) if number else None


class FormState(Frozen):
    """A form's `private_metadata`: its submission carries no channel or message."""

    key: str
    chosen: int | None
    proposal_id: str | None = None
    """Set when the form only asks why the person agrees to this proposal."""
    place: Place
    draft: int | None = None


class Tag(Frozen):
    """What an open card or parent says of itself, in the value of its link button. A new field needs a default."""

    attempt: Attempt
    owner: str | None = None
    """Names the bot's database, since the bots of several Airflows may share one Slack app."""
    hidden: bool = False
    votes: str | None = None
    """The `votes_id` of what the message shows."""
    voters: tuple[str, ...] = ()


_TAG_FORMATS = TypeAdapter[Tag | Attempt](Tag | Attempt)


def marked(blocks: list[Block], message_id: str) -> list[Block]:
    """Message metadata is not dependable, so a message carries its id as that of its first block."""
    return [blocks[0] | {"block_id": _MARK + message_id}, *blocks[1:]]


def numbered(blocks: list[Block], revision: int) -> list[Block]:
    """A message with a higher revision than the store's proves that the store is an older backup."""
    return [*blocks[:-1], blocks[-1] | {"block_id": f"{_REVISION}{revision}"}] if len(blocks) > 1 else blocks


def revision_of(message: dict[str, Any]) -> int:
    before, _, number = str(message["blocks"][-1].get("block_id", "")).partition(_REVISION)
    return int(number) if not before and number.isdecimal() else 0


def mark_of(message: dict[str, Any]) -> str | None:
    block_id = str((message.get("blocks") or [{}])[0].get("block_id", ""))
    return block_id.removeprefix(_MARK) if block_id.startswith(_MARK) else None


def tag_of(message: dict[str, Any]) -> Tag | None:
    buttons = [each for block in message.get("blocks", ()) if block["type"] == "actions" for each in block["elements"]]
    value = next((each.get("value") for each in buttons if each.get("action_id") == Verb.LINK.id()), None)
    try:
        written = _TAG_FORMATS.validate_json(value or "")
    except ValidationError:
        return None
    # Cards of release 0.1 name only their attempt. One of those with no other button may have been hiding its body.
    return written if isinstance(written, Tag) else Tag(attempt=written, hidden=len(buttons) == 1)


def users_named(message: dict[str, Any]) -> tuple[str, ...]:
    """Only the bot's own lines hold mentions: those of a closed card name who answered."""
    sections = [
        each for block in message.get("blocks", ()) if block["type"] == "rich_text" for each in block["elements"]
    ]
    named = (each["user_id"] for section in sections for each in section["elements"] if each["type"] == "user")
    return tuple(dict.fromkeys(named))


def place_of(payload: dict[str, Any]) -> Place:
    """Where a button was clicked. Home and the lists keep their place in `private_metadata`."""
    if view := payload.get("view"):
        return Place.model_validate_json(view["private_metadata"] or "{}").model_copy(update={"view_id": view["id"]})
    message = payload.get("message") or {}
    thread_ts = message.get("thread_ts")
    return Place(channel=payload["channel"]["id"], thread_ts=thread_ts if thread_ts != message.get("ts") else None)
