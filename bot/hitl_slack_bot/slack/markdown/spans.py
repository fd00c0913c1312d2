"""Text and links inside a block. A link never has a label: what is clicked is the address itself."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from markdown_it.common.normalize_url import normalizeLink
from markdown_it.token import Token

from hitl_slack_bot.slack.blocks import BUTTON_URL, Block, span
from hitl_slack_bot.slack.markdown.source import whole_words

Spans = list[Block]

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
# No `user@`, which makes one host read as another.
_WEB_ADDRESS = re.compile(r"(https?)(://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:[/?#].*)?)", re.IGNORECASE)


def literal(text: str, **style: bool) -> Spans:
    return [span(text, **style)] if text else []


def text_of(spans: Spans) -> str:
    return "".join(each["url"] if each["type"] == "link" else each["text"] for each in spans)


def bold(spans: Spans) -> Spans:
    return [each | {"style": each.get("style", {}) | {"bold": True}} for each in spans]


def merged(spans: Iterable[Block]) -> Spans:
    """Joins neighbouring spans of one style, which takes fewer bytes."""
    result: Spans = []
    for (kind, style), group in groupby(spans, lambda each: (each["type"], each.get("style", {}))):
        run = list(group)
        result += run if kind == "link" or len(run) == 1 else [span(text_of(run), **style)]
    return result


def start_of(spans: Spans, length: int) -> Spans:
    """At most `length` characters and an ellipsis. Half an address would lead elsewhere, so a link is whole or gone."""
    kept: Spans = []
    for each in spans:
        text = text_of([each])
        if len(text) > length:
            if each["type"] == "text" and length:
                kept.append(each | {"text": whole_words(text[:length])})
            break
        kept.append(each)
        length -= len(text)
    return [*kept, span(" …")]


def from_tokens(tokens: list[Token]) -> Spans:
    return merged(_spans(iter(tokens), Counter()))


def _spans(tokens: Iterator[Token], open_styles: Counter[str]) -> Iterator[Block]:
    for token in tokens:
        if token.tag in _STYLES:
            open_styles[_STYLES[token.tag]] += token.nesting
            continue
        style = {name: True for name, depth in open_styles.items() if depth}
        match token.type:
            case "link_open":
                yield from _labelled(list(_spans(tokens, open_styles)), token, style)
            case "link_close":
                return
            case "image":
                yield from _labelled(literal(f"Image: {token.content}" if token.content else "Image"), token, style)
            case "url":
                yield from _target(token.content, style)
            case "code_inline":
                yield from literal(token.content, **style, code=True)
            case "softbreak":
                yield span(" ", **style)
            case "hardbreak":
                yield span("\n", **style)
            case _:
                yield from literal(token.content, **style)


def _labelled(label: Spans, token: Token, style: dict[str, bool]) -> Spans:
    address = str(token.attrs.get("href", token.attrs.get("src", "")))
    target = _target(address, style)
    # A reference's title is shown once, with its definition.
    if "title" in token.attrs and "label" not in token.meta:
        target += literal(f' "{token.attrs["title"]}"', **style)
    if text_of(label) in ("", address):
        return target
    return [*label, span(" (", **style), *target, span(")", **style)] if target else label


def _target(address: str, style: dict[str, bool]) -> Spans:
    if len(address) <= BUTTON_URL and (web := _WEB_ADDRESS.fullmatch(address)):
        # Punycode and percent signs leave no look-alike or invisible character in the address.
        url = normalizeLink(web[1].lower() + web[2])
        if len(url) <= BUTTON_URL and url.isascii() and _WEB_ADDRESS.fullmatch(url):
            return [{"type": "link", "url": url} | ({"style": style} if style else {})]
    return literal(address, **style, code=True)
