"""Does to a local Airflow what people do in its UI, through the official client."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

import airflow_client.client as api

from hitl_slack_demo.airflow_install import AirflowError, release
from hitl_slack_demo.local_airflow import LocalAirflow

WAITING = ("awaiting_input", "deferred")
_ENDED = ("success", "failed", "skipped", "upstream_failed")


class Refused(AirflowError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"Airflow replied {status}: {detail}")
        self.status = status


class AirflowDriver:
    def __init__(self, airflow: LocalAirflow) -> None:
        self.airflow = airflow
        self._clients: dict[str, api.ApiClient] = {}

    def client(self, user: str = "admin") -> api.ApiClient:
        if user not in self._clients:
            settings = api.Configuration(host=self.airflow.url, access_token=self.airflow.token(user))
            self._clients[user] = api.ApiClient(settings)
        return self._clients[user]

    def set_paused(self, dag_id: str, paused: bool) -> None:
        _read(api.DAGApi(self.client()).patch_dag_without_preload_content(dag_id, api.DAGPatchBody(is_paused=paused)))

    def trigger(
        self, dag_id: str, conf: Mapping[str, Any] | None = None, *, user: str = "requester", run_id: str | None = None
    ) -> "Run":
        run_id = run_id or f"run-{uuid4().hex[:8]}"
        body = api.TriggerDAGRunPostBody(dag_run_id=run_id, logical_date=None, conf=dict(conf or {}))
        _read(api.DagRunApi(self.client(user)).trigger_dag_run_without_preload_content(dag_id, body))
        return Run(self, dag_id, run_id)

    def delete_variable(self, key: str) -> None:
        _read_if_there(api.VariableApi(self.client()).delete_variable_without_preload_content(key))


@dataclass(frozen=True)
class Run:
    driver: AirflowDriver
    dag_id: str
    run_id: str

    def task(self, task_id: str, map_index: int = -1) -> "Task":
        return Task(self.driver, self.dag_id, self.run_id, task_id, map_index)

    def details(self) -> Any:
        return _read(api.DagRunApi(self.driver.client()).get_dag_run_without_preload_content(self.dag_id, self.run_id))

    def delete(self) -> None:
        _read(api.DagRunApi(self.driver.client()).delete_dag_run_without_preload_content(self.dag_id, self.run_id))

    def event_logs(self) -> Any:
        logs = api.EventLogApi(self.driver.client())
        reply = logs.get_event_logs_without_preload_content(dag_id=self.dag_id, run_id=self.run_id, limit=100)
        return _read(reply)["event_logs"]


@dataclass(frozen=True)
class Task:
    driver: AirflowDriver
    dag_id: str
    run_id: str
    task_id: str
    map_index: int = -1

    def state(self) -> str | None:
        found = _read_if_there(self._api().get_mapped_task_instance_without_preload_content(*self._path))
        return found["state"] if found else None

    def request(self) -> Any:
        """Airflow's HITL detail, or None."""
        return _read_if_there(self._api().get_hitl_detail_without_preload_content(*self._path))

    def xcom_entry(self, key: str, user: str = "viewer") -> Any:
        """With its `value` and `timestamp`, or None."""
        reply = api.XComApi(self.driver.client(user)).get_xcom_entry_without_preload_content(
            self.dag_id, self.task_id, self.run_id, key, map_index=self.map_index
        )
        return _read_if_there(reply)

    def xcom(self, key: str = "return_value") -> Any:
        return (self.xcom_entry(key) or {}).get("value")

    def log(self, try_number: int = 1) -> str:
        reply = self._api().get_log_without_preload_content(
            self.dag_id, self.run_id, self.task_id, try_number, map_index=self.map_index, accept="application/json"
        )
        return json.dumps(_read(reply), ensure_ascii=False)

    def wait_for_state(self, *states: str, timeout: float = 120) -> str:
        def reached() -> str | None:
            if (state := self.state()) in states:
                return state
            if state in _ENDED:
                raise AirflowError(f"{self.dag_id}.{self.task_id} ended as {state}, not {' or '.join(states)}")
            return None

        return self.driver.airflow.wait_for(reached, f"{self.dag_id}.{self.task_id} to be in {states}", timeout)

    def wait_until_asking(self, timeout: float = 120) -> Any:
        """The request, once the task waits for its answer."""
        self.wait_for_state(*WAITING, timeout=timeout)
        return self.request()

    def wait_until_answerable(self) -> None:
        """Before Airflow 3.4, an answer in the first seconds of the wait can fail the task."""
        asked = datetime.fromisoformat(self.wait_until_asking()["task_instance"]["start_date"])
        if release(self.driver.airflow.version) < (3, 4):
            self.driver.airflow.wait_for(lambda: datetime.now(UTC) - asked > timedelta(seconds=10))

    def answer(
        self, options: str | Sequence[str], values: Mapping[str, Any] | None = None, *, user: str = "approver"
    ) -> Any:
        chosen = [options] if isinstance(options, str) else list(options)
        body = api.UpdateHITLDetailPayload(chosen_options=chosen, params_input=dict(values or {}))
        return _read(self._api(user).update_hitl_detail_without_preload_content(*self._path, body))

    def clear(self) -> None:
        """Clears every index of a mapped task."""
        body = api.ClearTaskInstancesBody(
            dag_run_id=self.run_id,
            task_ids=[api.ClearTaskInstancesBodyTaskIdsInner(self.task_id)],
            dry_run=False,
            only_failed=False,
            prevent_running_task=None,  # unknown to 3.1
        )
        _read(self._api().post_clear_task_instances_without_preload_content(self.dag_id, body))

    def mark_failed(self) -> None:
        body = api.PatchTaskInstanceBody(new_state=api.TaskInstanceState.FAILED)
        _read(self._api().patch_task_instance_by_map_index_without_preload_content(*self._path, body))

    @property
    def _path(self) -> tuple[str, str, str, int]:
        return self.dag_id, self.run_id, self.task_id, self.map_index

    def _api(self, user: str = "admin") -> api.TaskInstanceApi:
        return api.TaskInstanceApi(self.driver.client(user))


def _read(reply: Any) -> Any:
    """Plain JSON, because the client's reply models fit only its own version of Airflow."""
    if reply.status >= 400:
        raise Refused(reply.status, reply.data.decode())
    return json.loads(reply.data or "null")


def _read_if_there(reply: Any) -> Any:
    return None if reply.status == 404 else _read(reply)
