"""Judges each answer, and records who gave it, inside the transaction in which Airflow stores it.

By then Airflow has found the task and checked the person's rights, whatever the URL looked like. A refusal rolls the
answer back, and the decision XCom is committed with the answer or not at all.
"""

import logging
from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from airflow.configuration import conf
from airflow.models.hitl import HITLDetail
from fastapi import HTTPException
from sqlalchemy import event, inspect

from hitl_slack.decision import DECISION_KEY, Decider, Decision, in_airflow, is_rejection, iso
from hitl_slack.guard import records
from hitl_slack.guard.verdict import Verdict, judge
from hitl_slack.protocol import GUARD_REFUSED
from hitl_slack.users import describe

log = logging.getLogger(__name__)


@dataclass
class Caller:
    bot_users: Collection[str] = ()
    user: Any = None
    is_bot: bool = False
    people: list[Decider] | None = None
    """Whom the bot answers for."""
    decision_stored: bool = False


caller: ContextVar[Caller] = ContextVar("hitl_slack_caller")


def install() -> None:
    if not event.contains(HITLDetail, "after_update", _on_update):
        event.listen(HITLDetail, "after_update", _on_update)


def _on_update(_mapper: Any, connection: Any, request: Any) -> None:
    # A timeout's default has no responder.
    if not request.responded_by or not inspect(request).attrs.responded_at.history.has_changes():
        return
    who = caller.get(None) or Caller()
    user = who.user if who.user and str(who.user.get_id()) == request.responded_by["id"] else None
    if user and who.is_bot:
        who.decision_stored = bool(who.people and _record(connection, request, "slack", who.people, []))
        return
    verdict = Verdict()
    if not is_rejection(request.options, request.multiple, request.chosen_options):
        verdict = judge(connection, request.task_instance, user, who.bot_users)
    if verdict.broken and not (user and user.get_name() in override_users()):
        raise HTTPException(GUARD_REFUSED, verdict.message)
    name, email = (user.get_name(), describe(user)["email"]) if user else (request.responded_by["name"], None)
    if verdict.broken:
        log.warning("%s overrode %s on %s", name, ", ".join(verdict.broken), request.task_instance)
    person = in_airflow(name, email, request.responded_at.timestamp())
    _record(connection, request, "airflow", [person], list(verdict.broken))


def override_users() -> set[str]:
    return {name.strip() for name in (conf.get("hitl_slack", "override_users", fallback="") or "").split(",")} - {""}


def _record(connection: Any, request: Any, via: Any, people: list[Decider], overrode: list[str]) -> bool:
    decision = Decision(
        options=list(request.chosen_options),
        via=via,
        attempt=str(request.ti_id),
        at=iso(request.responded_at.timestamp()),
        people=people,
        overrode=overrode,
    )
    try:
        records.set_xcom(connection, request.task_instance, DECISION_KEY, decision)
    except Exception as error:
        # Not the error's text, which quotes the decision.
        log.error("The %s XCom was not stored (%s). The answer stands.", DECISION_KEY, type(error).__name__)
        return False
    return True
