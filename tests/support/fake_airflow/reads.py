"""The replies to GET calls."""

from datetime import datetime

from hitl_slack.decision import DECISION_KEY
from hitl_slack.handoff import XCOM_KEY
from hitl_slack_bot.core.snapshot import TaskPath
from tests.support.fake_airflow.api import states
from tests.support.fake_airflow.errors import Refusal
from tests.support.fake_airflow.task import iso


class Reads:
    """The part of FakeAirflow with a method for each operationId that only reads."""

    def _task(self, place):
        path = TaskPath(run_id=place["dag_run_id"], **{key: place[key] for key in ("dag_id", "task_id", "map_index")})
        if path not in self.tasks:
            raise Refusal(404, f"The Task Instance with dag_id: `{path.dag_id}` was not found")
        return self.tasks[path]

    def _get_hitl_detail(self, call):
        task = self._task(call.place)
        task._must_have_asked()
        return task.row()

    def _get_hitl_detail_try_detail(self, call):
        task, number = self._task(call.place), int(call.place["try_number"])
        if number not in task.history and number != task.try_number:
            raise Refusal(404, "The Task Instance was not found")
        row = task.history.get(number) or self._get_hitl_detail(call)
        return row | {"task_instance": {key: value for key, value in row["task_instance"].items() if key != "id"}}

    def _get_hitl_details(self, call):
        query = {name: values[0] for name, values in call.query.items()}
        wanted = call.query.get("state")
        if wanted and not set(wanted) <= set(states(self.release)):
            raise Refusal(422, f"Invalid value for state. Valid values are {', '.join(states(self.release))}")
        since, before = (
            datetime.fromisoformat(query[name]).timestamp() if name in query else float(unbounded)
            for name, unbounded in (("created_at_gte", "-inf"), ("created_at_lt", "inf"))
        )
        received = {"true": True, "false": False}.get(query.get("response_received"))
        found = [
            task
            for task in self.tasks.values()
            if task.state in (wanted or (task.state,))
            and task.stored
            and _is_selected(task, call)
            and since <= task.created < before
            and received in (None, bool(task.response["responded_at"]))
        ]
        order = query.get("order_by", "created_at")
        moment = {"created_at": "created", "responded_at": "responded", "ti_id": "id"}[order.lstrip("-")]
        found.sort(key=lambda task: (getattr(task, moment), task.id), reverse=order.startswith("-"))
        offset, limit = int(query.get("offset", 0)), min(int(query.get("limit", 50)), 100)
        return {"hitl_details": [task.row() for task in found[offset : offset + limit]], "total_entries": len(found)}

    def _get_xcom_entry(self, call):
        task = self._task(call.place | {"map_index": call.query.get("map_index", [-1])[0]})
        if task.decision and call.place["xcom_key"] == DECISION_KEY:
            return {"value": task.decision, "timestamp": task.created_at}
        if task.xcom is None or call.place["xcom_key"] != XCOM_KEY:
            raise Refusal(404, f"XCom entry with key: `{call.place['xcom_key']}` not found")
        return task.xcom

    def _get_dag_run(self, call):
        if (run := (call.place["dag_id"], call.place["dag_run_id"])) not in self.starters:
            raise Refusal(404, "The DagRun was not found")
        return self._run(*run)

    def _get_dag_runs(self, call):
        runs = [run for run in self.starters if call.place["dag_id"] in ("~", run[0])]
        if since := call.query.get("end_date_gte"):
            since = datetime.fromisoformat(since[0]).timestamp()
            ended = {run: self.ended_runs[run] for run in runs if run in self.ended_runs}
            runs = [run for run, (state, at) in ended.items() if at >= since and state in call.query["state"]]
            runs.sort(key=lambda run: ended[run][1])
        return _page(call, "dag_runs", [self._run(*run) for run in runs])

    def _run(self, dag_id, run_id):
        starter, by_dag = self.starters[dag_id, run_id], (dag_id, run_id) in self.triggered_by_dag
        state, ended_at = self.ended_runs.get((dag_id, run_id), ("running", None))
        return {
            "dag_id": dag_id,
            "dag_run_id": run_id,
            "state": state,
            "end_date": ended_at and iso(ended_at),
            "triggered_by": "operator" if by_dag else "rest_api" if starter else "timetable",
            "triggering_user_name": None if by_dag and self.release < (3, 2) else starter,
        }

    def _get_mapped_task_instance(self, call):
        return self._task(call.place).task_instance()

    def _get_task_instances(self, call):
        tasks = [task for task in self.tasks.values() if _is_selected(task, call)]
        if wanted := call.query.get("state"):
            tasks = sorted((task for task in tasks if task.state in wanted), key=lambda task: task.ended_at or 0)
        found = [task.task_instance() | {"rendered_fields": {}} for task in tasks]
        return _page(call, "task_instances", found)

    def _get_xcom_entries(self, call):
        tasks = [task for task in self.tasks.values() if task.xcom and _is_selected(task, call)]
        entries = [{"run_id": task.path.run_id, "timestamp": task.xcom["timestamp"]} for task in tasks]
        return _page(call, "xcom_entries", entries)

    def _get_dag(self, call):
        if call.place["dag_id"] not in self.tags:
            raise Refusal(404, "The Dag was not found")
        return {"tags": [{"name": name} for name in self.tags[call.place["dag_id"]]]}

    def _get_dags(self, call):
        offset, limit = int(call.query["offset"][0]), min(int(call.query["limit"][0]), 100)
        listed = [each for each in self.tags.items() if "paused" not in call.query or each[0] in self.paused]
        page = sorted(listed)[offset : offset + limit]
        dags = [{"dag_id": dag_id, "tags": [{"name": name} for name in tags]} for dag_id, tags in page]
        return {"dags": dags, "total_entries": len(listed)}


def _is_selected(task, call):
    given = {name: values[0] for name, values in call.query.items()} | call.place
    in_run = given["dag_run_id"] in ("~", task.path.run_id)
    return in_run and all(
        given.get(name, "~") in ("~", str(getattr(task.path, name))) for name in ("dag_id", "task_id", "map_index")
    )


def _page(call, name, rows):
    offset, limit = int(call.query["offset"][0]), min(int(call.query["limit"][0]), 100)
    return {name: rows[offset : offset + limit], "total_entries": len(rows)}
