"""The calls about runs and paused DAGs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from hitl_slack_bot.core.request import RunStatus
from hitl_slack_bot.core.runs import RunDetails, RunId
from hitl_slack_bot.core.snapshot import TaskPath
from hitl_slack_bot.sources.airflow import AirflowClient
from hitl_slack_bot.sources.airflow.rows import Row, read_path, read_time
from hitl_slack_bot.sources.hitl.rows import read_snapshot
from hitl_slack_bot.sources.runs import EndedRuns

_PAGE = 100
_ENDED = {"success": "succeeded", "failed": "failed"}


@dataclass
class HitlRuns:
    airflow: AirflowClient

    async def paused_dags(self, offset: int) -> tuple[list[str], bool]:
        query = {"paused": True, "order_by": "dag_id", "limit": _PAGE, "offset": offset}
        with self.airflow.reading(await self.airflow.call("get_dags", {}, lambda _: query), "list DAGs") as page:
            return [dag["dag_id"] for dag in page["dags"]], _is_last(page, "dags", offset)

    async def ended(self, since: datetime, offset: int) -> EndedRuns:
        query = {"state": list(_ENDED), "end_date_gte": since.isoformat(), "order_by": "end_date"}
        reply = await self.airflow.call(
            "get_dag_runs", {"dag_id": "~"}, lambda _: {**query, "limit": _PAGE, "offset": offset}
        )
        with self.airflow.reading(reply, "list DAG runs") as page:
            runs = {(row["dag_id"], row["dag_run_id"]): _status(row) for row in page["dag_runs"]}
            return EndedRuns(runs, _is_last(page, "dag_runs", offset))

    async def status(self, run: RunId) -> RunStatus:
        if _is_addressable(run):
            reply = await self.airflow.call("get_dag_run", {"dag_id": run[0], "dag_run_id": run[1]})
        else:
            reply = await self.airflow.by_listing.run(*run)
        if reply.is_missing:
            return RunStatus(state="deleted")
        with self.airflow.reading(reply, "read a DAG run") as row:
            return _status(row)

    async def details(self, run: RunId) -> RunDetails:
        tasks = await self._rows("get_task_instances", run, {"state": "failed", "order_by": "end_date"})
        requests = map(read_snapshot, await self._rows("get_hitl_details", run, {"order_by": "ti_id"}))
        asked = [each for each in requests if each and each.attempt.path.run_id == run[1]]
        return RunDetails(
            failed=tuple(task for task in map(read_path, tasks) if task.run_id == run[1]),
            rejected=frozenset(
                each.attempt.path
                for each in asked
                if each.response and each.question.is_rejected_by(each.response.answer.options)
            ),
            attempts=frozenset(each.attempt.id for each in asked),
        )

    async def _rows(self, operation: str, run: RunId, filters: Mapping[str, Any]) -> list[Row]:
        """Those of all the DAG's runs, if no URL can name this one."""
        place = {"dag_id": run[0], "dag_run_id": run[1] if _is_addressable(run) else "~"}
        name, rows = operation.removeprefix("get_"), list[Row]()
        query = {**filters, "limit": _PAGE}
        while True:
            query["offset"] = offset = len(rows)
            reply = await self.airflow.call(operation, place, lambda _: query)
            if reply.is_missing:
                return []
            with self.airflow.reading(reply, "list a run's tasks") as page:
                rows += page[name]
                if _is_last(page, name, offset):
                    return rows


def _is_addressable(run: RunId) -> bool:
    return TaskPath(dag_id=run[0], run_id=run[1], task_id="").is_addressable


def _is_last(page: Row, name: str, offset: int) -> bool:
    return not page[name] or offset + len(page[name]) >= int(page["total_entries"])


def _status(run: Row) -> RunStatus:
    if run["state"] not in _ENDED:
        return RunStatus()
    ended_at = read_time(run["end_date"]).timestamp() if run["end_date"] else None
    return RunStatus(state=_ENDED[run["state"]], ended_at=ended_at)
