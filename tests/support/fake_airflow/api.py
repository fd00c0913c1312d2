"""Which calls each version serves, and its OpenAPI document."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs

from hitl_slack.protocol import CHECK_PATH, GUARD_PATH
from tests.support.fake_airflow.task import WAITING

_RUN = "/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}"
_REQUEST = _RUN + "/taskInstances/{task_id}/{map_index}/hitlDetails"
_OPERATIONS = {
    "get_hitl_details": ("GET", _RUN + "/hitlDetails"),
    "get_hitl_detail": ("GET", _REQUEST),
    "update_hitl_detail": ("PATCH", _REQUEST),
    "get_xcom_entry": ("GET", _RUN + "/taskInstances/{task_id}/xcomEntries/{xcom_key}"),
    "get_xcom_entries": ("GET", _RUN + "/taskInstances/{task_id}/xcomEntries"),
    "create_xcom_entry": ("POST", _RUN + "/taskInstances/{task_id}/xcomEntries"),
    "update_xcom_entry": ("PATCH", _RUN + "/taskInstances/{task_id}/xcomEntries/{xcom_key}"),
    "get_mapped_task_instance": ("GET", _RUN + "/taskInstances/{task_id}/{map_index}"),
    "get_task_instances": ("GET", _RUN + "/taskInstances"),
    "get_dag_run": ("GET", _RUN),
    "get_dag_runs": ("GET", "/api/v2/dags/{dag_id}/dagRuns"),
    "get_dag": ("GET", "/api/v2/dags/{dag_id}"),
    "get_dags": ("GET", "/api/v2/dags"),
    "get_version": ("GET", "/api/v2/version"),
    "get_hitl_detail_try_detail": ("GET", _REQUEST + "/tries/{try_number}"),
}
_UNLISTED = {
    "openapi": ("GET", "/openapi.json"),
    "login": ("POST", "/auth/token"),
    "me": ("GET", "/ui/auth/me"),
    "may_answer": ("GET", CHECK_PATH),
    "get_guard": ("GET", GUARD_PATH),
    "put_guard": ("PUT", GUARD_PATH),
    "chat_health": ("GET", "/hitl-review/health"),
    "chat_find": ("GET", "/hitl-review/sessions/find"),
    "chat_answer": ("POST", "/hitl-review/sessions/{action}"),
}
_ROUTES = [
    (name, method, re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path)))
    for name, (method, path) in (_OPERATIONS | _UNLISTED).items()
]
_SINCE_3_2 = ("get_hitl_detail_try_detail", "me")


@dataclass
class Call:
    operation: str
    place: dict
    query: dict
    at: float


def route(request, release, now):
    query = parse_qs(request.url.query.decode())
    for name, method, pattern in _ROUTES:
        known = release >= (3, 2) or name not in _SINCE_3_2
        if known and method == request.method and (match := pattern.fullmatch(request.url.path)):
            return Call(name, match.groupdict(), query, now)
    return Call("unknown", {}, query, now)


def states(release):
    return ["scheduled", "running", "success", "failed", *WAITING[: 2 if release >= (3, 3) else 1]]


def openapi(release):
    filters = [{"name": n} for n in ("state", "response_received", "order_by", "created_at_gte", "created_at_lt")]
    paths = {}
    for name, (method, path) in _OPERATIONS.items():
        if (release >= (3, 2) or name not in _SINCE_3_2) and (release >= (3, 1) or "hitl" not in name):
            paths.setdefault(path, {})[method.lower()] = {"operationId": name, "parameters": filters}
    if release < (3, 2):
        paths[_OPERATIONS["get_xcom_entries"][1]]["get"]["parameters"] = []
    payload = ["chosen_options", "params_input", *(["request_created_at"] if release >= (3, 4) else [])]
    schemas = {
        "TaskInstanceState": {"enum": states(release)},
        "UpdateHITLDetailPayload": {"properties": {name: {} for name in payload}},
    }
    return {"paths": paths, "components": {"schemas": schemas}}
