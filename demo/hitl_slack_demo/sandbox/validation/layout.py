"""Blocks and views: what each may hold, and what each surface allows."""

import json
from collections.abc import Iterator
from typing import Any, Literal

from .checks import Json, boolean, by_type, holds, integer, list_of, matching, one_of, repeats, shape, string
from .elements import BUTTONS, DATE_TIME, IMAGE, MULTI_SELECTS, PICKERS, TYPED, identifier, plain, texts, url
from .reading import objects_in, visible_text

Surface = Literal["message", "modal", "home"]

MESSAGE_TOO_LONG = "msg_blocks_too_long"
MOST_BLOCKS = {"message": 50, "modal": 100, "home": 100}
MESSAGE_CHARACTERS = 11_300
VIEW_BYTES = 250_000
TABLE_CHARACTERS = 10_000
ONLY_ON = {
    "number_input": {"modal"},
    "email_text_input": {"modal"},
    "url_text_input": {"modal"},
    "datetimepicker": {"modal", "message"},
    "markdown": {"message"},
    "table": {"message", "home"},
}


def _section_has_content(section: Json) -> Iterator[str]:
    if "text" not in section and "fields" not in section:
        yield "must have text or fields"


def _action_ids_differ(actions: Json) -> Iterator[str]:
    return repeats("action_id", (element.get("action_id") for element in actions["elements"]))


def _table_fits(table: Json) -> Iterator[str]:
    if sum(len(visible_text(cell)) for row in table["rows"] for cell in row) > TABLE_CHARACTERS:
        yield f"a table holds at most {TABLE_CHARACTERS} characters"
    if len({len(row) for row in table["rows"]}) > 1:
        yield "every row must have as many cells as the others"


_id = {"block_id": identifier}
_style = {"style": shape({}, dict.fromkeys(("bold", "italic", "strike", "code", "underline"), boolean))}
_words = {
    "text": shape({"text": string()}, _style),
    "link": shape({"url": url}, {"text": string(), "unsafe": boolean, **_style}),
}
_inline = by_type(
    {
        **_words,
        "user": shape({"user_id": matching(r"[UW][A-Z0-9]+", "a user id")}, _style),
        "usergroup": shape({"usergroup_id": matching(r"S[A-Z0-9]+", "a user group id")}, _style),
        "channel": shape({"channel_id": matching(r"[CGD][A-Z0-9]+", "a channel id")}, _style),
        "broadcast": shape({"range": one_of("here", "channel", "everyone")}, _style),
        "date": shape(
            {"timestamp": integer(0, 10**11), "format": string()}, {"url": url, "fallback": string(), **_style}
        ),
        "emoji": shape({"name": string()}, {"unicode": string()}),
    }
)
_border = {"border": integer(0, 1)}
_paragraph = {"rich_text_section": shape({"elements": list_of(_inline)})}
_rich_part = by_type(
    {
        **_paragraph,
        "rich_text_list": shape(
            {"style": one_of("bullet", "ordered"), "elements": list_of(by_type(_paragraph))},
            {"indent": integer(0, 8), "offset": integer(0, 2**31 - 1), **_border},
        ),
        "rich_text_quote": shape({"elements": list_of(_inline)}, _border),
        "rich_text_preformatted": shape({"elements": list_of(by_type(_words))}, {"language": string(), **_border}),
    }
)
_rich_text = shape({"elements": list_of(_rich_part)}, _id)
_cell = by_type({"raw_text": shape({"text": string()}), "rich_text": _rich_text})
_column = shape({}, {"align": one_of("left", "center", "right"), "is_wrapped": boolean})
_block = by_type(
    {
        "section": shape(
            {},
            {
                **_id,
                "text": by_type(texts(3000)),
                "fields": list_of(by_type(texts(2000)), 10),
                "accessory": by_type({**BUTTONS, **PICKERS, **MULTI_SELECTS, "image": shape(IMAGE)}),
                "expand": boolean,
            },
            _section_has_content,
        ),
        "header": shape({"text": plain(150)}, _id),
        "context": shape({"elements": list_of(by_type({**texts(3000), "image": shape(IMAGE)}), 10)}, _id),
        "divider": shape({}, _id),
        "actions": shape(
            {"elements": list_of(by_type({**BUTTONS, **PICKERS, **DATE_TIME}), 25)}, _id, _action_ids_differ
        ),
        "input": shape(
            {"label": plain(2000), "element": by_type({**PICKERS, **DATE_TIME, **MULTI_SELECTS, **TYPED})},
            {**_id, "hint": plain(2000), "optional": boolean, "dispatch_action": boolean},
        ),
        "rich_text": _rich_text,
        "table": shape(
            {"rows": list_of(list_of(_cell, 20), 100)},
            {**_id, "column_settings": list_of(_column, 20, least=0)},
            _table_fits,
        ),
        "markdown": shape({"text": string(12_000)}, _id),
        "image": shape(IMAGE, {**_id, "title": plain(2000)}),
    }
)
_view_blocks = {"blocks": holds(lambda value: isinstance(value, list | tuple), "must be an array")}
_view_ids = {
    "private_metadata": string(3000, may_be_empty=True),
    "callback_id": string(255, may_be_empty=True),
    "external_id": string(255, may_be_empty=True),
}
_modal_flags = dict.fromkeys(("clear_on_close", "notify_on_close", "submit_disabled"), boolean)
_view = by_type(
    {
        "modal": shape(
            {"title": plain(24), **_view_blocks}, {"submit": plain(24), "close": plain(24), **_view_ids, **_modal_flags}
        ),
        "home": shape(_view_blocks, _view_ids),
    }
)


def problems_in(blocks: Any, surface: Surface) -> list[str]:
    """Every reason for which Slack would refuse these blocks on this surface."""
    malformed = list(list_of(_block, MOST_BLOCKS[surface], least=0)(blocks, "/blocks"))
    return malformed or list(_problems_of_the_whole(blocks, surface))


def problems_in_view(view: Any) -> list[str]:
    """Every reason for which Slack would refuse this modal or Home view."""
    if problems := list(_view(view, "/view")) or problems_in(view["blocks"], view["type"]):
        return problems
    if view["type"] == "modal" and "submit" not in view and any(block["type"] == "input" for block in view["blocks"]):
        problems.append("/view: must define submit to use an input block")
    if len(_as_json(view).encode(errors="replace")) > VIEW_BYTES:
        problems.append(f"view_too_large: a view is at most {VIEW_BYTES} bytes")
    return problems


def _problems_of_the_whole(blocks: list[Json], surface: Surface) -> Iterator[str]:
    yield from repeats("/blocks: block_id", (block.get("block_id") for block in blocks))
    objects = list(objects_in(blocks))
    kinds = [each.get("type") for each in objects]
    for kind, surfaces in ONLY_ON.items():
        if surface not in surfaces and kind in kinds:
            yield f"/blocks: {kind} is not supported on the {surface} surface"
    if kinds.count("table") > 1:
        yield "/blocks: only one table is allowed"
    if sum(each.get("focus_on_load", False) for each in objects) > 1:
        yield "/blocks: only one element may have focus_on_load"
    if surface == "message" and (size := len(_as_json(blocks))) > MESSAGE_CHARACTERS:
        yield f"{MESSAGE_TOO_LONG}: {size} characters of JSON, where the most is {MESSAGE_CHARACTERS}"


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
