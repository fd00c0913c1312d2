"""Text that is not ours, as plain text inside a quote, where it cannot pass for part of a card."""

from bisect import bisect_left
from collections.abc import Callable

from hitl_slack_bot.core.diff import changes
from hitl_slack_bot.slack.blocks import Block, size
from hitl_slack_bot.slack.diff import diff_quote, in_context
from hitl_slack_bot.slack.options import spans


def quote(text: str, max_size: int) -> tuple[list[Block], bool]:
    """As much of the text as fits, and whether something was left out."""
    return _fit(lambda length: {"type": "rich_text_quote", "elements": spans(text[:length])}, len(text), max_size)


def quote_changes(before: str, after: str, max_size: int) -> tuple[list[Block], bool]:
    shown = in_context(changes(before, after))
    return _fit(lambda length: diff_quote(shown, length), sum(len(change.text) for change in shown), max_size)


def _fit(draw: Callable[[int], Block], whole: int, max_size: int) -> tuple[list[Block], bool]:
    def block(length: int) -> Block:
        return {"type": "rich_text", "elements": [draw(length)]}

    fitting = bisect_left(range(1, min(whole, max_size) + 1), True, key=lambda length: size(block(length)) > max_size)
    return [block(fitting)] if fitting else [], fitting < whole
