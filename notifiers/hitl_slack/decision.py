"""The XCom that tells later tasks who decided. docs/guard.md describes it for DAG authors."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypedDict

DECISION_KEY = "hitl_slack_decision"


class Decider(TypedDict):
    slack_user: str | None
    email: str | None
    airflow_user: str | None
    part: str | None
    deputy: bool
    at: str
    reason: str | None


class Decision(TypedDict):
    options: list[str]
    via: Literal["slack", "airflow"]
    attempt: str
    at: str
    people: list[Decider]
    # The rules that one of `override_users` went past.
    overrode: list[str]


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat()


def in_airflow(username: str, email: str | None, at: float) -> Decider:
    return Decider(
        slack_user=None, email=email, airflow_user=username, part=None, deputy=False, at=iso(at), reason=None
    )


def is_rejection(options: Sequence[str], multiple: bool | None, chosen: Sequence[str]) -> bool:
    return not multiple and list(options) == ["Approve", "Reject"] and list(chosen) == ["Reject"]


def read_people(written: Any) -> list[Decider] | None:
    is_whole = isinstance(written, list) and all(
        isinstance(each, dict)
        and each.keys() >= Decider.__required_keys__
        and all(isinstance(each[name], str | None) for name in ("slack_user", "email", "airflow_user"))
        for each in written
    )
    return written if is_whole and written else None


def people_behind(xcom: Any, attempt: str, answered_at: float | None) -> list[Decider] | None:
    """None unless the XCom is about this very answer. A review chat records no time, and ends only once."""
    try:
        # Airflow 3.1's REST API stores a value as JSON text, and twice over on an update.
        while isinstance(xcom, str):
            xcom = json.loads(xcom)
        is_same = xcom["attempt"] == attempt and (answered_at is None or xcom["at"] == iso(answered_at))
        return read_people(xcom["people"]) if is_same else None
    except (KeyError, TypeError, ValueError):
        return None


def overridden(xcom: Any) -> list[str]:
    """For an XCom that `people_behind` has accepted."""
    while isinstance(xcom, str):
        xcom = json.loads(xcom)
    return [str(rule) for rule in rules] if isinstance(rules := xcom.get("overrode"), list) else []


@dataclass(frozen=True)
class Earlier:
    """One task instance that `not_approver_of` names."""

    state: str | None
    answered: bool = False
    people: Sequence[Decider] | None = None
    """Who approved: nobody after a Reject or a timeout's default, and None if that is not known."""


def approvers(instances: Iterable[Earlier]) -> list[Decider] | None:
    """Everyone who approved an instance of one task, or None when that cannot be told."""
    found: list[Decider] | None = None
    for each in instances:
        if each.state in ("skipped", "removed"):
            found = found or []
        # Before Airflow 3.4, a task that is about to ask again still shows its last answer.
        elif not each.answered or each.people is None or each.state in (None, "up_for_retry", "restarting"):
            return None
        else:
            found = [*(found or []), *each.people]
    return found
