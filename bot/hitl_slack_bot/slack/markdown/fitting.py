"""Fits a body into a budget of bytes and blocks. The time taken depends on the budget, not on the body's length."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from hitl_slack_bot.slack.blocks import Block, size
from hitl_slack_bot.slack.markdown.layout import layout
from hitl_slack_bot.slack.markdown.parser import parse
from hitl_slack_bot.slack.markdown.pieces import Piece, Row, Text, pieces_of
from hitl_slack_bot.slack.markdown.source import opening
from hitl_slack_bot.slack.markdown.spans import start_of, text_of
from hitl_slack_bot.slack.markdown.tables import as_records

# Indentation, padding and markup are read but not shown. Parsing costs by the line, so lines are counted too.
_READ_PER_BYTE_SHOWN = 2
_BYTES_PER_LINE = 8
_FIRST_BATCH = 64
_BLOCKS_AROUND_A_TABLE = 3


def markdown_blocks(text: str, *, max_size: int, max_blocks: int, in_modal: bool = False) -> tuple[list[Block], bool]:
    """Blocks within the budget, and whether something was left out."""
    if max_size <= 0:
        return [], bool(text.strip())
    table_block = not in_modal and max_blocks >= _BLOCKS_AROUND_A_TABLE

    def within_budget(blocks: list[Block]) -> bool:
        return len(blocks) <= max_blocks and size(blocks) <= max_size

    def fits(pieces: list[Piece]) -> bool:
        return within_budget(layout(pieces, table_block=table_block))

    source, has_more = opening(text, _READ_PER_BYTE_SHOWN * max_size, max_size // _BYTES_PER_LINE)
    document = parse(source, max_tokens=max_size // 2)
    unread = pieces_of(document)
    pieces = _take(unread, _FIRST_BATCH, max_size)
    # A table weighs less as text, and a whole body matters more than a native table.
    while within_budget(lightest := layout(pieces, table_block=False)):
        if batch := _take(unread, len(pieces), max_size):
            pieces += batch
        elif has_more or document.is_partial:
            break
        else:
            best = layout(pieces, table_block=True) if table_block else lightest
            return best if within_budget(best) else lightest, False
    return layout(_cut(pieces, fits), table_block=table_block), True


def _take(unread: Iterator[Piece], count: int, max_size: int) -> list[Piece]:
    """The next `count` pieces, or fewer once their text alone is past the budget."""
    taken = []
    for piece in islice(unread, count):
        taken.append(piece)
        max_size -= sum(len(text_of(spans)) for spans in (piece.cells if isinstance(piece, Row) else [piece.spans]))
        if max_size < 0:
            break
    return taken


def _cut(pieces: list[Piece], fits: Callable[[list[Piece]], bool]) -> list[Piece]:
    # The last piece is never kept whole: it is too big, or reading stopped in it.
    count = _largest(len(pieces) - 1, lambda n: fits(pieces[:n]))
    kept = pieces[:count]
    while kept and _is_title(kept[-1]):
        kept.pop()
    if kept or not pieces:
        return kept
    titles, first = pieces[:count], pieces[count]
    if isinstance(first, Row):
        titles = [title for title in titles if not (isinstance(title, Row) and title.table is first.table)]
        if not (records := as_records(first.table, [first.cells] if first.cells else [])):
            return titles
        first = records[-1]
    return _cut_inside(first, titles, fits)


def _cut_inside(text: Text, titles: list[Piece], fits: Callable[[list[Piece]], bool]) -> list[Piece]:
    def shortened(length: int) -> list[Piece]:
        return [*titles, replace(text, spans=start_of(text.spans, length))]

    length = _largest(len(text_of(text.spans)) - 1, lambda n: fits(shortened(n)))
    return shortened(length) if length else titles


def _is_title(piece: Piece) -> bool:
    """A heading or a table's header, which says nothing without what follows."""
    return not piece.cells if isinstance(piece, Row) else piece.kind == "heading"


def _largest(most: int, fits: Callable[[int], bool]) -> int:
    return bisect_left(range(1, most + 1), True, key=lambda n: not fits(n))
