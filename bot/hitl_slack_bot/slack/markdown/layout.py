"""Pieces packed into as few blocks as Slack allows: one, or three around a native table."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from hitl_slack_bot.slack.blocks import Block, span
from hitl_slack_bot.slack.markdown.pieces import Item, Piece, Row, Text
from hitl_slack_bot.slack.markdown.spans import Spans, merged
from hitl_slack_bot.slack.markdown.tables import native_table, table_as_text


def layout(pieces: Sequence[Piece], *, table_block: bool) -> list[Block]:
    blocks: list[Block] = []
    texts: list[Text] = []
    for table, group in groupby(pieces, lambda piece: piece.table if isinstance(piece, Row) else None):
        run = list(group)
        rows = [piece.cells for piece in run if isinstance(piece, Row) and piece.cells]
        if table is None:
            texts += [piece for piece in run if isinstance(piece, Text)]
        elif table_block and not blocks and (native := native_table(table, rows)):
            blocks, texts = [*_rich_text(texts), native], []
        else:
            texts += table_as_text(table, rows)
    return blocks + _rich_text(texts)


def _rich_text(texts: list[Text]) -> list[Block]:
    elements: list[Block] = []
    marked: set[Item] = set()
    for run in _runs(texts):
        first, spans = run[0], _spaced(run)
        border = {"border": 1} if first.quoted else {}
        if first.kind == "code":
            elements.append({"type": "rich_text_preformatted", "elements": spans, **border})
        elif first.item and first.item not in marked:
            marked.add(first.item)
            _add_item(elements, first.item, spans, border)
        elif first.quoted:
            elements.append({"type": "rich_text_quote", "elements": spans})
        else:
            # Slack leaves no space under a list.
            if elements and elements[-1]["type"] in ("rich_text_list", "rich_text_section"):
                spans = merged([span("\n"), *spans])
            elements.append({"type": "rich_text_section", "elements": spans})
    return [{"type": "rich_text", "elements": elements}] if elements else []


def _runs(texts: list[Text]) -> list[list[Text]]:
    """Groups neighbouring texts that can share one Slack element. Each code block gets its own."""
    return [list(run) for _, run in groupby(texts, lambda t: id(t) if t.kind == "code" else (t.quoted, t.item))]


def _spaced(run: list[Text]) -> Spans:
    spans = list(run[0].spans)
    for above, text in pairwise(run):
        is_close = text.item or (above.kind == "heading" and text.kind != "heading")
        spans += [span("\n" if is_close else "\n\n"), *text.spans]
    return merged(spans)


def _add_item(elements: list[Block], item: Item, spans: Spans, border: dict[str, int]) -> None:
    if item.number == 0:  # Slack counts from 1.
        spans = [span("0. "), *spans]
    frame = {"type": "rich_text_list", "style": "ordered" if item.number else "bullet", "indent": item.depth, **border}
    last = elements[-1] if elements else {}
    continues = all(last.get(key) == frame.get(key) for key in ("type", "style", "indent", "border")) and (
        not item.number or item.number == last.get("offset", 0) + len(last["elements"]) + 1
    )
    if not continues:
        offset = {"offset": item.number - 1} if item.number and item.number > 1 else {}
        elements.append({**frame, **offset, "elements": []})
    elements[-1]["elements"].append({"type": "rich_text_section", "elements": spans})
