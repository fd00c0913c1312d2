"""Flattens a document into pieces: paragraphs, headings, code and table rows. A body may be cut after any of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from markdown_it.token import Token

from hitl_slack_bot.slack.markdown.parser import Document
from hitl_slack_bot.slack.markdown.spans import Spans, bold, from_tokens, literal

_TASK_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}
_LANGUAGE = re.compile(r"[a-z0-9+#-]{0,12}")
_RULE = "─" * 16


@dataclass(eq=False)
class Item:
    depth: int
    number: int | None
    is_shown: bool = False


@dataclass(frozen=True)
class Text:
    kind: Literal["paragraph", "heading", "code"]
    spans: Spans
    quoted: bool = False
    item: Item | None = None


@dataclass(eq=False)
class Table:
    header: list[Spans] = field(default_factory=list)
    aligns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Row:
    """A table's first row is its header, with no cells of its own."""

    table: Table
    cells: list[Spans]


Piece = Text | Row


def pieces_of(document: Document) -> Iterator[Piece]:
    items: list[Item] = []
    next_numbers: list[int | None] = []
    quotes = 0
    tokens = iter(document.tokens)
    for token in tokens:
        item = items[-1] if items else None
        # An item that does not start with text still needs its bullet or number.
        if item and not item.is_shown and token.type not in ("paragraph_open", "heading_open", "blockquote_open"):
            item.is_shown = True
            yield Text("paragraph", literal(" "), quotes > 0, item)
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                next_numbers.append(int(token.attrs.get("start", 1)) if token.tag == "ol" else None)
            case "bullet_list_close" | "ordered_list_close":
                next_numbers.pop()
            case "list_item_open":
                number = next_numbers[-1]
                items.append(Item(len(items), number))
                next_numbers[-1] = None if number is None else number + 1
            case "list_item_close":
                items.pop()
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
            case "paragraph_open" | "heading_open":
                text = next(tokens).content
                if item and not item.is_shown and text[:4] in _TASK_BOXES:
                    text = _TASK_BOXES[text[:4]] + text[4:]
                if spans := from_tokens(document.inline(text)):
                    # Slack has one level of quotation.
                    spans = literal("> " * (quotes - 1)) + spans
                    if item:
                        item.is_shown = True
                    if token.tag == "p":
                        yield Text("paragraph", spans, quotes > 0, item)
                    else:
                        yield Text("heading", bold(spans), quotes > 0, item)
            case "fence" | "code_block":
                caption = "" if _LANGUAGE.fullmatch(token.info.strip()) else f"{token.info}\n"
                if code := (caption + token.content).rstrip():
                    yield Text("code", literal(code), quotes > 0)
            case "hr":
                yield Text("paragraph", literal(_RULE), quotes > 0, item)
            case "definition" if token.map:
                yield Text("paragraph", literal("\n".join(document.lines[slice(*token.map)])), quotes > 0, item)
            case "table_open":
                yield from _rows(takewhile(lambda each: each.type != "table_close", tokens), document)


def _rows(tokens: Iterator[Token], document: Document) -> Iterator[Row]:
    table = Table()
    cells = table.header
    for token in tokens:
        match token.type:
            case "th_open":
                table.aligns.append(str(token.attrs.get("style", "left")).removeprefix("text-align:"))
            case "inline":
                cells.append(from_tokens(document.inline(token.content)))
            case "tr_close":
                yield Row(table, [] if cells is table.header else cells)
                cells = []
