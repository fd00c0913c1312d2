"""A diff as rich text: what was removed is struck through, and what was added is bold."""

from collections.abc import Sequence

from hitl_slack_bot.core.diff import Change
from hitl_slack_bot.slack.blocks import SECTION_TEXT, Block, span

CONTEXT = 60

_STYLES = {"same": {}, "removed": {"strike": True}, "added": {"bold": True}}
_SPACES = str.maketrans({" ": "␣", "\t": "⇥", "\r": "↵", "\n": "↵\n"})


def in_context(changes: Sequence[Change]) -> list[Change]:
    """Keeps only the unchanged text that is next to a change."""
    kept = []
    for place, (kind, text) in enumerate(changes):
        if kind == "same" and len(text) > 3 * CONTEXT:
            head, tail = text[:CONTEXT] if place else "", text[-CONTEXT:] if place < len(changes) - 1 else ""
            text = f"{head} […] {tail}"
        kept.append(Change(kind, text))
    return kept


def diff_quote(changes: Sequence[Change], length: int) -> Block:
    """An element of a `rich_text` block, with the first `length` characters of the changes."""
    spans: list[Block] = []
    for kind, text in changes:
        # A style does not show on white space.
        shown = text[:length] if kind == "same" or text.strip() else text[:length].translate(_SPACES)
        spans += [span(shown[at : at + SECTION_TEXT], **_STYLES[kind]) for at in range(0, len(shown), SECTION_TEXT)]
        if (length := length - len(text)) < 0:
            spans.append(span("…"))
            break
    return {"type": "rich_text_quote", "elements": spans or [span(" ")]}
