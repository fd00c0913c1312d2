"""Waiting requests as a table or as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TextIO

from wcwidth import wcswidth

from hitl_slack_bot.commands.status.survey import Waiting
from hitl_slack_bot.commands.terminal import inert
from hitl_slack_bot.core.wording import count, duration, shorten

_WIDEST_CELL = 60
_HEADINGS = ["AIRFLOW", "AGE", "DEADLINE", "CHANNEL", "WAITS FOR", "DAG", "TASK", "RUN"]


def write_json(waiting: Sequence[Waiting], now: float, out: TextIO) -> None:
    records = [
        {
            "airflow": each.airflow,
            **each.path.model_dump(exclude={"region"}),
            "subject": each.subject,
            "waiting_since": _iso(each.since),
            "age_seconds": max(round(now - each.since), 0),
            "deadline": each.deadline and _iso(each.deadline),
            "channel": each.channel,
            "waits_for": each.waits_for,
            "votes": each.votes,
            "paused": each.paused,
            "problem": each.problem and asdict(each.problem),
            "link": each.link,
        }
        for each in waiting
    ]
    print(json.dumps(records, indent=2), file=out)


def write_table(waiting: Sequence[Waiting], now: float, out: TextIO) -> None:
    if not waiting:
        print("Nothing is waiting.", file=out)
        return
    rows = [_HEADINGS, *(_row(each, now) for each in waiting)]
    if not any(each.airflow for each in waiting):
        rows = [row[1:] for row in rows]
    widths = [max(map(wcswidth, column)) for column in zip(*rows, strict=True)]
    for row, remarks in zip(rows, [[], *map(_remarks, waiting)], strict=True):
        padded = (cell + " " * (width - wcswidth(cell)) for cell, width in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip(), *(f"    {inert(remark)}" for remark in remarks), sep="\n", file=out)
    hindered = sum(each.problem is not None for each in waiting)
    print(f"\n{count(len(waiting), 'request')} waiting, {hindered:,} with no card or no buttons.", file=out)


WRITERS = {"table": write_table, "json": write_json}


def _row(each: Waiting, now: float) -> list[str]:
    path, deadline = each.path, each.deadline
    cells = (
        each.airflow,
        duration(now - each.since),
        deadline and (f"in {duration(deadline - now)}" if deadline > now else "passed"),
        each.channel,
        ", ".join(each.waits_for) or "anyone Airflow allows",
        path.dag_id,
        path.task_id + (f" [{path.map_index}]" if path.map_index >= 0 else ""),
        path.run_id,
    )
    return [inert(shorten(cell or "-", _WIDEST_CELL)) for cell in cells]


def _remarks(each: Waiting) -> list[str]:
    remarks = ["Its DAG is paused, so nothing runs after an answer."] if each.paused else []
    if problem := each.problem:
        lacks = "No buttons" if problem.kind == "no_buttons" else "No card"
        remarks += [f"{lacks}: {problem.why}", f"Cure: {problem.cure}"]
    return remarks


def _iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
