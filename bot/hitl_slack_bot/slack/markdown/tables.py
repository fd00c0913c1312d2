"""A table as Slack's own block, as aligned text, or as one record per row."""

from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack.blocks import TABLE_COLUMNS, TABLE_ROWS, TABLE_TEXT, Block, paragraph, span
from hitl_slack_bot.slack.markdown.pieces import Table, Text
from hitl_slack_bot.slack.markdown.spans import Spans, bold, literal, merged, text_of

# About what a modal shows before a line of code wraps.
_WIDEST_LINE = 60
_LONGEST_LABEL = 60
_GAP = " | "


def native_table(table: Table, rows: list[list[Spans]]) -> Block | None:
    grid = [[bold(cell) for cell in table.header], *rows]
    if len(grid) > TABLE_ROWS or len(table.header) > TABLE_COLUMNS:
        return None
    if sum(len(text_of(cell)) or 1 for row in grid for cell in row) > TABLE_TEXT:
        return None
    return {
        "type": "table",
        "column_settings": [{"align": align, "is_wrapped": True} for align in table.aligns],
        "rows": [[_native_cell(cell) for cell in row] for row in grid],
    }


def table_as_text(table: Table, rows: list[list[Spans]]) -> list[Text]:
    grid = [table.header, *rows]
    widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
    if sum(widths) + len(_GAP) * (len(widths) - 1) > _WIDEST_LINE:
        return as_records(table, rows)
    header, *lines = [_line(row, widths, table.aligns) for row in grid]
    rule = span("\n" + "-+-".join("-" * width for width in widths))
    return [Text("code", [*header, rule, *(each for line in lines for each in (span("\n"), *line))])]


def as_records(table: Table, rows: list[list[Spans]]) -> list[Text]:
    names = [text_of(cell) for cell in table.header]
    labels = [literal(f"{shorten(name, _LONGEST_LABEL)}: ", bold=True) if name else [] for name in names]
    records = [_joined([label + cell for label, cell in zip(labels, row, strict=True)], "\n") for row in rows]
    if not rows or max(map(len, names)) > _LONGEST_LABEL:
        records.insert(0, bold(_joined(table.header, _GAP)))
    return [Text("paragraph", record) for record in records if record]


def _native_cell(cell: Spans) -> Block:
    if text_of(cell).strip() and all(each["type"] == "text" and "style" not in each for each in cell):
        return {"type": "raw_text", "text": text_of(cell)}
    return paragraph(*cell or [span(" ")])


def _width(cell: Spans) -> int:
    text = text_of(cell)
    if text.isascii() or len(text) > 4 * _WIDEST_LINE:
        return len(text)
    # Imported here: wcwidth's tables take megabytes, and most bots never need them.
    from wcwidth import wcswidth

    return width if (width := wcswidth(text)) >= 0 else len(text)


def _line(row: list[Spans], widths: list[int], aligns: list[str]) -> Spans:
    cells = []
    for column, (cell, width, align) in enumerate(zip(row, widths, aligns, strict=True), 1):
        spare = width - _width(cell)
        before = {"left": 0, "center": spare // 2, "right": spare}[align]
        after = spare - before if column < len(row) else 0
        cells.append(literal(" " * before) + cell + literal(" " * after))
    return _joined(cells, _GAP)


def _joined(parts: list[Spans], separator: str) -> Spans:
    return merged([each for part in parts for each in (span(separator), *part)][1:])
