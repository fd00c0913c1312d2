"""Rows as a table, JSON or CSV, each written as they arrive."""

import csv
import json
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any, TextIO

from wcwidth import wcswidth

from hitl_slack_bot.commands.terminal import inert

Rows = AsyncIterator[dict[str, Any]]

_MEASURED_ROWS = 200
_WIDEST_COLUMN = 60
# Where commas are decimal points a spreadsheet splits at semicolons, so a cell can start there too.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@－＝＋＠])""")


async def write_json(rows: Rows, out: TextIO) -> None:
    out.write("[")
    separator = ""
    async for row in rows:
        out.write(f"{separator}\n{json.dumps(row)}")
        separator = ","
    out.write("\n]\n")


async def write_csv(columns: Sequence[str], rows: Rows, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns)
    async for row in rows:
        writer.writerow(_cell(row[column]) for column in columns)


async def write_table(heading: Sequence[str], rows: AsyncIterator[Sequence[object]], out: TextIO) -> None:
    first = [list(heading)]
    while len(first) <= _MEASURED_ROWS and (row := await anext(rows, None)):
        first.append(_printable(row))
    if len(first) == 1:
        out.write("No records match.\n")
        return
    widths = [min(max(map(wcswidth, column)), _WIDEST_COLUMN) for column in zip(*first, strict=True)]

    def write(cells: list[str]) -> None:
        padded = (cell + " " * (width - wcswidth(cell)) for cell, width in zip(cells, widths, strict=True))
        out.write("  ".join(padded).rstrip() + "\n")

    for cells in first:
        write(cells)
    async for row in rows:
        write(_printable(row))


def as_json(value: object) -> str:
    """Still JSON after `inert`, whose way of writing the C1 controls is not JSON's."""
    return re.sub(r"[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _printable(row: Sequence[object]) -> list[str]:
    return [inert(str(cell or "-")) for cell in row]


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    return _FORMULA.sub(r"\1'", inert(value if isinstance(value, str) else as_json(value)))
