"""The parts that all of Airflow's JSON has in common."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from hitl_slack_bot.core.snapshot import TaskPath

MALFORMED = (KeyError, TypeError, ValueError, AttributeError)

Row = Mapping[str, Any]


def read_path(task: Row) -> TaskPath:
    return TaskPath(
        dag_id=task["dag_id"],
        run_id=task["dag_run_id"],
        task_id=task["task_id"],
        map_index=task["map_index"],
        region=_region(task),
    )


def read_time(written: str) -> datetime:
    moment = datetime.fromisoformat(written)
    if moment.tzinfo is None:
        raise ValueError("a time with no zone")
    return moment


def _region(task: Row) -> tuple[str, int] | None:
    # A mapped task outside a loop has a region too, but its index is enough to find it.
    is_needed = task.get("region_id") and (task["map_index"] < 0 or task.get("in_loop"))
    return (task["region_id"], task["region_index"]) if is_needed else None
