"""Judges approvals in the common-ai provider's review chat, and records who ended a review.

The chat stores no HITL detail, so the hook never sees these answers.
"""

import logging
import time
from typing import Any

from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import select
from starlette.exceptions import HTTPException

from hitl_slack.callers import may_answer_in
from hitl_slack.decision import DECISION_KEY, Decision, in_airflow, iso
from hitl_slack.guard import records
from hitl_slack.guard.hook import Caller, override_users
from hitl_slack.guard.verdict import judge_by_rules
from hitl_slack.protocol import GUARD_REFUSED
from hitl_slack.review_chat import ACTIONS, PREFIX
from hitl_slack.users import describe

log = logging.getLogger(__name__)


def ending_option(scope: Any) -> str | None:
    """Approve or Reject, if the call may give that. Loose on purpose, so that no spelling of the path gets past."""
    if scope["method"] != "POST" or PREFIX not in scope["path"]:
        return None
    return next((option for option in ("Approve", "Reject") if f"/sessions/{ACTIONS[option]}" in scope["path"]), None)


def admit(query: Any, caller: Caller) -> list[str]:
    """Raises HTTPException, or gives the rules that one of `override_users` goes past by approving."""
    if caller.user is None:
        raise HTTPException(401, "Not authenticated")
    if not may_answer_in(query.get("dag_id", ""), caller.user):
        raise HTTPException(403, "Forbidden")
    with create_session(scoped=False) as session:
        # Every index of a task has the same route and run.
        if (task := session.scalars(_instances(query).limit(1)).first()) is None:
            return []
        verdict = judge_by_rules(session, task, caller.user, caller.bot_users, [])
    if verdict.broken and caller.user.get_name() not in override_users():
        raise HTTPException(GUARD_REFUSED, verdict.message)
    if verdict.broken:
        log.warning("%s overrode %s on %s", caller.user.get_name(), ", ".join(verdict.broken), task)
    return list(verdict.broken)


def record(query: Any, caller: Caller, option: str, overrode: list[str]) -> None:
    """For an answer that Airflow has taken. It never raises, since that answer stands."""
    now = time.time()
    people = caller.people
    if caller.user and not caller.is_bot:
        people = [in_airflow(caller.user.get_name(), describe(caller.user)["email"], now)]
    if not people:
        return
    try:
        with create_session(scoped=False) as session:
            (task,) = (each for each in session.scalars(_instances(query)).unique() if _is_named(each, query))
            via: Any = "slack" if caller.is_bot else "airflow"
            decision = Decision(
                options=[option], via=via, attempt=str(task.id), at=iso(now), people=people, overrode=overrode
            )
            records.set_xcom(session, task, DECISION_KEY, decision)
    except Exception as error:
        # Not the error's text, which quotes the decision.
        log.error("The %s XCom was not stored (%s). The answer stands.", DECISION_KEY, type(error).__name__)


def _instances(query: Any) -> Any:
    found = select(TaskInstance).filter_by(**{name: query.get(name) for name in ("dag_id", "run_id", "task_id")})
    # Airflow 3.4 keeps earlier tries in the same table.
    return found.filter_by(working_set=True) if hasattr(TaskInstance, "working_set") else found


def _is_named(task: Any, query: Any) -> bool:
    index = query.get("region_index") or query.get("map_index", "")
    if "region_id" in query and str(task.region_id) != query["region_id"]:
        return False
    own_index = task.region_index if hasattr(task, "region_index") else task.map_index
    return bool(own_index == (int(index) if index.isdecimal() else -1))
