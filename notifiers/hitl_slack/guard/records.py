"""What the guard reads from Airflow's database, and writes to it. Plain SQL, which is safe in the middle of a flush."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from airflow.models import taskinstance, xcom
from airflow.models.crypto import get_fernet
from airflow.models.dag import DagTag
from airflow.models.hitl import HITLDetail
from airflow.models.variable import Variable
from airflow.utils.session import create_session
from cryptography.fernet import InvalidToken
from sqlalchemy import and_, bindparam, select
from sqlalchemy.exc import IntegrityError

from hitl_slack import published
from hitl_slack.published import GuardedRoute

VARIABLE = "hitl_slack_guard"
_DESCRIPTION = "Written by the Slack bot: the routes whose rules Airflow is to hold."

_tasks, _requests = taskinstance.TaskInstance.__table__, HITLDetail.__table__
_variables, _tags = Variable.__table__, DagTag.__table__
_COORDINATES = ("dag_id", "run_id", "task_id", "map_index")
# Airflow 3.4 keys XComs by attempt, and keeps those from before an upgrade in the old table.
_BY_ATTEMPT = hasattr(xcom, "XComModelV2")
_xcoms = (xcom.XComModelV2 if _BY_ATTEMPT else xcom.XComModel).__table__


def _xcom_query(table: Any, attempt: Any) -> Any:
    query = select(attempt, table.c.value)
    if attempt.table is not table:
        query = query.where(and_(*(attempt.table.c[name] == table.c[name] for name in _COORDINATES)))
    return query.where(table.c.key == bindparam("key"), attempt.in_(bindparam("attempts", expanding=True)))


_XCOM_QUERIES = (
    [
        _xcom_query(_xcoms, _xcoms.c.task_instance_id),
        _xcom_query(xcom.XComModelV1.__table__, taskinstance.LegacyTaskDataOwner.__table__.c.task_instance_id),
    ]
    if _BY_ATTEMPT
    else [_xcom_query(_xcoms, _tasks.c.id)]
)
# Not Variable.get, which a secrets backend or an environment variable could answer instead.
_ROUTES_QUERY = select(_variables.c.val, _variables.c.is_encrypted).where(_variables.c.key == VARIABLE)
_TAGS_QUERY = select(_tags.c.name).where(_tags.c.dag_id == bindparam("dag_id"))
_INSERT_XCOM = _xcoms.insert()


def routes(connection: Any) -> tuple[GuardedRoute, ...] | None:
    """None if they cannot be read."""
    row = connection.execute(_ROUTES_QUERY).first()
    return () if row is None else _parsed(*row)


@lru_cache(maxsize=1)
def _parsed(text: str | None, is_encrypted: bool) -> tuple[GuardedRoute, ...] | None:
    try:
        stored = (text or "").encode()
        return published.from_json(json.loads(get_fernet().decrypt(stored) if is_encrypted else stored))
    except (ValueError, InvalidToken):
        return None


def held_routes() -> tuple[GuardedRoute, ...] | None:
    with create_session(scoped=False) as session:
        return routes(session)


def store_routes(new: Sequence[GuardedRoute]) -> None:
    values = {"val": json.dumps(published.as_json(new)), "is_encrypted": False, "description": _DESCRIPTION}
    with create_session(scoped=False) as session:
        if not session.execute(_variables.update().where(_variables.c.key == VARIABLE).values(values)).rowcount:
            session.execute(_variables.insert().values(key=VARIABLE, **values))


def tags(connection: Any, dag_id: str) -> list[str]:
    return list(connection.execute(_TAGS_QUERY, {"dag_id": dag_id}).scalars())


def instances(connection: Any, dag_id: str, run_id: str, task_id: str) -> list[Any]:
    """Each index of a task, with its request and answer if it has them."""
    asked = (_requests.c[name] for name in ("options", "multiple", "chosen_options", "responded_at", "responded_by"))
    query = (
        select(_tasks.c.id, _tasks.c.state, *asked)
        .select_from(_tasks.outerjoin(_requests, _requests.c.ti_id == _tasks.c.id))
        .where(_tasks.c.dag_id == dag_id, _tasks.c.run_id == run_id, _tasks.c.task_id == task_id)
    )
    # Airflow 3.4 keeps earlier tries in the same table.
    return list(connection.execute(query.where(_tasks.c.working_set.is_(True)) if "working_set" in _tasks.c else query))


def xcoms(connection: Any, key: str, attempts: Sequence[Any]) -> dict[Any, Any]:
    """By task instance id."""
    found: dict[Any, Any] = {}
    for query in _XCOM_QUERIES:
        if missing := [attempt for attempt in attempts if attempt not in found]:
            found.update(connection.execute(query, {"key": key, "attempts": missing}).all())
    return found


def set_xcom(connection: Any, task: Any, key: str, value: object) -> None:
    if _BY_ATTEMPT:
        place = {"task_instance_id": task.id, "key": key}
    else:
        place = {"dag_run_id": task.dag_run.id, "key": key, **{name: getattr(task, name) for name in _COORDINATES}}
    # Savepoints, so that a failure here leaves the answer's transaction whole.
    try:
        with connection.begin_nested():
            connection.execute(_INSERT_XCOM, {**place, "value": value})
    except IntegrityError:
        with connection.begin_nested():
            connection.execute(_xcoms.delete().filter_by(**place))
            connection.execute(_INSERT_XCOM, {**place, "value": value})
