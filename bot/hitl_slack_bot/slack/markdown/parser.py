"""markdown-it, set up to do bounded work and to keep the text that it would otherwise drop."""

import re
from dataclasses import dataclass, field
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from hitl_slack_bot.slack.blocks import BUTTON_URL

# Seven nested lists. A little deeper, markdown-it would silently drop the text.
_DEEPEST_LEVEL = 14
# Inline parsing is not linear in the worst case, so a paragraph past these is shown as written.
_LONGEST_PARAGRAPH = 20_000
_MOST_BRACKETS = 500
_SCHEME = re.compile(r"(?<![a-z0-9])https?$", re.IGNORECASE)
_AFTER_SCHEME = re.compile(r"://[^\s<>`\"|]+")


@dataclass
class Document:
    """Block tokens. The text inside them is parsed only when asked for, since most of a long body is never shown."""

    lines: list[str]
    max_tokens: int
    # Brackets are slow to match, and each may repeat a reference's long address.
    brackets_left: int
    tokens: list[Token] = field(default_factory=list)
    references: dict[str, Any] = field(default_factory=dict)
    is_partial: bool = False

    def inline(self, text: str) -> list[Token]:
        brackets = text.count("[")
        if len(text) > _LONGEST_PARAGRAPH or brackets > min(_MOST_BRACKETS, self.brackets_left):
            return [Token("text", "", 0, content=text)]
        self.brackets_left -= brackets
        return _PARSER.inline.parse(text, _PARSER, {"references": self.references}, [])


def parse(source: str, max_tokens: int) -> Document:
    document = Document(source.split("\n"), max_tokens, brackets_left=_MOST_BRACKETS + max_tokens // 20)
    _PARSER.block.parse(source, _PARSER, {"document": document, "references": document.references}, document.tokens)
    return document


def _stop_when_full(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    document: Document = state.env["document"]
    if len(state.tokens) < document.max_tokens:
        return False
    document.is_partial = True
    if not silent:
        state.line = end
    return True


def _too_deep_as_text(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return state.level >= _DEEPEST_LEVEL and paragraph(state, start, end, silent)


def _table_with_every_cell(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """markdown-it drops the cells beyond the header's columns. This adds them to the row's last cell."""
    first = len(state.tokens)
    if not table(state, start, end, silent):
        return False
    rows: dict[int, list[Token]] = {}
    for token in state.tokens[first:]:
        if token.type == "inline" and token.map:
            rows.setdefault(token.map[0], []).append(token)
    for line, cells in rows.items():
        written = escapedSplit(getLine(state, line).strip().removeprefix("|"))
        extra = [cell.strip() for cell in written[len(cells) :] if cell.strip()]
        cells[-1].content = " | ".join([cells[-1].content, *extra])
    return True


def _bare_url(state: StateInline, silent: bool) -> bool:
    """Runs at a URL's colon, before `_` or `*` in the address can be taken for emphasis."""
    if silent or state.linkLevel or not (rest := _AFTER_SCHEME.match(state.src, state.pos, state.posMax)):
        return False
    if not (scheme := _SCHEME.search(state.pending[-6:])):
        return False
    address = rest[0]
    unopened = {")": address.count(")") - address.count("("), "]": address.count("]") - address.count("[")}
    end = len(address)
    while (last := address[end - 1]) in ".,:;!?*_~'" or unopened.get(last, 0) > 0:
        unopened[last] = unopened.get(last, 0) - 1
        end -= 1
    state.pending = state.pending.removesuffix(scheme[0])
    state.push("url", "", 0).content = scheme[0] + address[:end]
    state.pos += end
    return True


class _Parser(MarkdownIt):
    """Leaves link addresses as written: `spans` decides which of them become links."""

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link

    def validateLink(self, url: str) -> bool:
        return len(url) <= BUTTON_URL


_PARSER = _Parser("commonmark", {"html": False, "inline_definitions": True, "store_labels": True})
_PARSER.enable(["table", "strikethrough"])
_PARSER.block.ruler.at("table", _table_with_every_cell, {"alt": ["paragraph", "reference"]})
# A table asks the "blockquote" chain at each row whether it ends there.
_PARSER.block.ruler.before("table", "stop_when_full", _stop_when_full, {"alt": ["blockquote"]})
_PARSER.block.ruler.before("table", "too_deep_as_text", _too_deep_as_text)
_PARSER.inline.ruler.after("text", "bare_url", _bare_url)
