"""A model's text on a card. It goes in a box as it is, so nothing in it can pass for the card's own words."""

from bisect import bisect_right
from collections.abc import Sequence

from hitl_slack_bot.core.question import Excerpt
from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack.blocks import HEADER_TEXT, Block, size, span
from hitl_slack_bot.slack.options import spans

_SHORTEST_CUT = 40
_MOST = 200


def excerpt_blocks(excerpts: Sequence[Excerpt], max_size: int) -> tuple[list[Block], bool]:
    """One block, and whether anything was cut. The longest are cut first, so that none pushes another out of sight."""
    kept = excerpts[:_MOST]
    longest = max(len(each.text) for each in kept)

    def draw(count: int, length: int) -> list[Block]:
        return [{"type": "rich_text", "elements": [part for each in kept[:count] for part in _boxed(each, length)]}]

    if longest <= max_size and size(whole := draw(len(kept), longest)) <= max_size:
        return whole, len(kept) < len(excerpts)
    count = bisect_right(range(1, len(kept) + 1), max_size, key=lambda count: size(draw(count, _SHORTEST_CUT)))
    if not count:
        return [], True
    lengths = range(_SHORTEST_CUT + 1, min(longest, max_size))
    length = _SHORTEST_CUT + bisect_right(lengths, max_size, key=lambda length: size(draw(count, length)))
    return draw(count, length), True


def _boxed(excerpt: Excerpt, length: int) -> list[Block]:
    label, text = span(shorten(excerpt.label, HEADER_TEXT), bold=True), excerpt.text
    if not text.strip():
        return [{"type": "rich_text_section", "elements": [label, span(" (empty)")]}]
    if len(text) > length:
        text = f"…{text[1 - length :]}" if excerpt.keep_end else f"{text[: length - 1]}…"
    shown = spans(text)
    return [{"type": "rich_text_section", "elements": [label]}, {"type": "rich_text_preformatted", "elements": shown}]
