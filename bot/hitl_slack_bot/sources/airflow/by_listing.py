"""Reads from a run whose id has a slash. No URL can name such a run, but the lists over all runs include it."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from hitl_slack_bot.core.snapshot import TaskPath
from hitl_slack_bot.sources.airflow.http import Reply
from hitl_slack_bot.sources.airflow.rows import MALFORMED, Row, read_path

Call = Callable[[str, Mapping[str, object], Mapping[str, Any]], Awaitable[Reply]]
"""Takes an operationId, its path parameters and its query."""

_PAGE = 100


class ByListing:
    """Each method gives the reply that the direct call would have."""

    def __init__(self, call: Call) -> None:
        self._call = call

    async def run(self, dag_id: str, run_id: str) -> Reply:
        # The pattern is SQL's LIKE. Its wildcard `_` stands in for punctuation, some of which has a meaning there.
        query = {"run_id_pattern": "".join(each if each.isalnum() else "_" for each in run_id), "order_by": "-id"}
        return await self._find("get_dag_runs", {"dag_id": dag_id}, query, lambda row: row["dag_run_id"] == run_id)

    async def request(self, path: TaskPath) -> Reply:
        query = {"task_id": path.task_id, "map_index": path.map_index, "order_by": "-created_at"}
        reply = await self._find(
            "get_hitl_details", _any_run(path), query, lambda row: read_path(row["task_instance"]) == path
        )
        if not reply.is_missing:
            return reply
        task = await self.task_instance(path)
        return _not_found("Human-in-the-loop detail") if task.status == 200 else task

    async def task_instance(self, path: TaskPath) -> Reply:
        query = {"task_id": path.task_id, "map_index": path.map_index, "order_by": "-id"}
        return await self._find("get_task_instances", _any_run(path), query, lambda row: read_path(row) == path)

    async def xcom(self, path: TaskPath, key: str) -> Reply:
        """A list has no values, so this tells only that the XCom exists."""
        place, query = {**_any_run(path), "task_id": path.task_id}, {"xcom_key": key}
        return await self._find("get_xcom_entries", place, query, lambda row: row["run_id"] == path.run_id)

    async def _find(
        self, operation: str, place: Mapping[str, object], query: Mapping[str, Any], is_it: Callable[[Row], bool]
    ) -> Reply:
        offset = 0
        while True:
            reply = await self._call(operation, place, {**query, "limit": _PAGE, "offset": offset})
            if reply.status != 200 or reply.body is None:
                return reply
            try:
                rows = reply.body[operation.removeprefix("get_")]
                if found := next(filter(is_it, rows), None):
                    return Reply(200, found, from_plugin=False)
                offset += len(rows)
                if not rows or offset >= reply.body["total_entries"]:
                    return _not_found("The DagRun, task or XCom")
            except MALFORMED:
                raise reply.unavailable("search a list") from None


def _any_run(path: TaskPath) -> dict[str, object]:
    return {"dag_id": path.dag_id, "dag_run_id": "~"}


def _not_found(what: str) -> Reply:
    return Reply(404, {"detail": f"{what} was not found"}, from_plugin=False)
