"""Audit records as a table, JSON or CSV, each written as the records arrive."""

import csv
import json
import re
from collections.abc import AsyncIterator
from datetime import datetime, tzinfo
from typing import Any, TextIO

from wcwidth import wcswidth

from hitl_slack_bot.commands.terminal import inert
from hitl_slack_bot.core.audit import AuditRecord

Records = AsyncIterator[AuditRecord]

_MEASURED_ROWS = 200
_WIDEST_COLUMN = 60
# Where commas are decimal points a spreadsheet splits at semicolons, so a cell can start there too.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@－＝＋＠])""")


async def write_json(records: Records, zone: tzinfo | None, out: TextIO) -> None:
    out.write("[")
    separator = ""
    async for record in records:
        out.write(f"{separator}\n{json.dumps(_fields(record, zone))}")
        separator = ","
    out.write("\n]\n")


async def write_csv(records: Records, zone: tzinfo | None, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(AuditRecord.model_fields)
    async for record in records:
        writer.writerow(map(_cell, _fields(record, zone).values()))


async def write_table(records: Records, zone: tzinfo | None, out: TextIO) -> None:
    first = [[f"TIME ({zone})", "RESULT", "VIA", "WHO", "DAG", "TASK", "RUN", "TRY", "ANSWER"]]
    while len(first) <= _MEASURED_ROWS and (record := await anext(records, None)):
        first.append(_row(record, zone))
    if len(first) == 1:
        out.write("No records match.\n")
        return
    widths = [min(max(map(wcswidth, column)), _WIDEST_COLUMN) for column in zip(*first, strict=True)]

    def write(row: list[str]) -> None:
        padded = (cell + " " * (width - wcswidth(cell)) for cell, width in zip(row, widths, strict=True))
        out.write("  ".join(padded).rstrip() + "\n")

    for row in first:
        write(row)
    async for record in records:
        write(_row(record, zone))


WRITERS = {"table": write_table, "json": write_json, "csv": write_csv}


def _fields(record: AuditRecord, zone: tzinfo | None) -> dict[str, Any]:
    return dict(record) | {"at": datetime.fromtimestamp(record.at, zone).isoformat(timespec="milliseconds")}


def _cell(value: object) -> object:
    if value is None or isinstance(value, int):
        return value
    return _FORMULA.sub(r"\1'", inert(value if isinstance(value, str) else _as_json(value)))


def _as_json(value: object) -> str:
    """Still JSON after `inert`, whose way of writing the C1 controls is not JSON's."""
    return re.sub(r"[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _row(record: AuditRecord, zone: tzinfo | None) -> list[str]:
    mapped = record.map_index is not None and record.map_index >= 0
    answer = (
        ", ".join(record.options),
        _as_json(record.values) if record.values else "",
        f"({record.reason})" if record.reason else "",
    )
    cells = (
        f"{datetime.fromtimestamp(record.at, zone):%Y-%m-%d %H:%M:%S}",
        record.result,
        record.via,
        record.email or record.slack_user or record.airflow_user,
        record.dag_id,
        f"{record.task_id}[{record.map_index}]" if mapped else record.task_id,
        record.run_id,
        record.try_number,
        " ".join(filter(None, answer)),
    )
    return [inert(str(cell or "-")) for cell in cells]
