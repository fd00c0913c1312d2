"""What this Airflow can do, read from its OpenAPI document."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from hitl_slack_bot.sources.airflow.errors import AirflowMisconfigured

# An operator built on HITLTrigger is `deferred` even where the standard ones are `awaiting_input`.
WAITING_STATES = ("awaiting_input", "deferred")

EARLIER_TRY = "get_hitl_detail_try_detail"
_OPTIONAL = (EARLIER_TRY, "create_xcom_entry", "update_xcom_entry")
_REQUIRED = (
    "get_hitl_details",
    "get_hitl_detail",
    "update_hitl_detail",
    "get_mapped_task_instance",
    "get_task_instances",
    "get_xcom_entry",
    "get_xcom_entries",
    "get_dag",
    "get_dags",
    "get_dag_run",
    "get_dag_runs",
    "get_version",
)
# Airflow ignores a filter that it does not know, and would list the wrong requests.
_FILTERS = {"state", "response_received", "order_by", "created_at_gte", "created_at_lt"}


@dataclass(frozen=True)
class Server:
    version: str
    waiting_states: tuple[str, ...]
    renews_requests: bool
    """A clear or retry stores the new question, and an answer can name the one it is for (3.4 and later)."""
    paths: Mapping[str, str]
    """By operationId."""
    sorts_xcoms: bool = False

    @property
    def inherits_starter(self) -> bool:
        """A run that another DAG triggered has that DAG's starter. Like the call for earlier tries, new in 3.2."""
        return EARLIER_TRY in self.paths

    def path(self, operation: str, **parameters: object) -> str:
        return self.paths[operation].format_map({name: _segment(str(value)) for name, value in parameters.items()})


def describe(document: Mapping[str, Any], host: str) -> Server:
    """The version is left empty: the document has only the API's."""
    try:
        operations = {
            operation["operationId"]: (path, operation)
            for path, methods in document["paths"].items()
            for operation in methods.values()
            if "operationId" in operation
        }
        if "get_dag_run" not in operations:
            raise not_airflow(host)
        if missing := [name for name in _REQUIRED if name not in operations]:
            raise AirflowMisconfigured(f"The Airflow at {host} has no {missing[0]} call: upgrade it to 3.1 or later")
        filters = {parameter["name"] for parameter in operations["get_hitl_details"][1]["parameters"]}
        if missing := sorted(_FILTERS - filters):
            raise AirflowMisconfigured(
                f"The Airflow at {host} cannot filter requests by {missing[0]}: upgrade it to the latest 3.1 or later"
            )
        schemas = document["components"]["schemas"]
        return Server(
            version="",
            waiting_states=tuple(state for state in WAITING_STATES if state in schemas["TaskInstanceState"]["enum"]),
            renews_requests="request_created_at" in schemas["UpdateHITLDetailPayload"]["properties"],
            paths={name: operations[name][0] for name in (*_REQUIRED, *_OPTIONAL) if name in operations},
            sorts_xcoms=any(each["name"] == "order_by" for each in operations["get_xcom_entries"][1]["parameters"]),
        )
    except (KeyError, TypeError, AttributeError):
        raise not_airflow(host) from None


def not_airflow(host: str) -> AirflowMisconfigured:
    return AirflowMisconfigured(
        f"{host} is not Airflow 3.1 or later: set AIRFLOW_HOST to the API server's base URL, with any path prefix"
    )


def _segment(value: str) -> str:
    # A segment of dots alone would be taken as a step up the path.
    return quote(value, safe="") if value.strip(".") else value.replace(".", "%2E")
