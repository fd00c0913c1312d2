"""Which rules one person's answer in Airflow would break."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from airflow import __version__ as airflow_version
from airflow.api_fastapi.app import get_auth_manager

from hitl_slack import decision
from hitl_slack.decision import DECISION_KEY, Decider, Earlier
from hitl_slack.guard import records
from hitl_slack.handoff import VERSION, VERSION_WITH_PRECAUTIONS, XCOM_KEY
from hitl_slack.patterns import first_match
from hitl_slack.published import GuardedRoute
from hitl_slack.rules import Rules, earlier_tasks, read_keys
from hitl_slack.users import describe, lookup_for

_NEEDS_SEVERAL = {
    "approvals": "more than one person must agree",
    "sign_off": "each part of a sign-off must agree",
}
_ASKING = "The task has not begun to wait, so its rules are not known yet. Try again in a few seconds."
_NO_ROUTES = "The routes in the Variable hitl_slack_guard cannot be read. The Slack bot rewrites it once it is running."
_NO_HANDOFF = "The task's Slack notifier failed, or left rules that cannot be read. See its log, then clear the task."


@dataclass(frozen=True)
class Verdict:
    broken: dict[str, str] = field(default_factory=dict)
    """Rule -> why. `unknown` stands for rules that could not be read."""
    channel: str | None = None

    @property
    def message(self) -> str:
        if "unknown" in self.broken:
            return f"Refused by hitl-slack. {self.broken['unknown']}"
        rules = "; ".join(f"{rule}: {why}" for rule, why in self.broken.items())
        where = f"in {self.channel} or on" if self.channel else "on its card or on"
        return f"Refused by hitl-slack ({rules}). This request is answered in Slack, {where} the app's Home tab."


def judge(connection: Any, task: Any, user: Any, bot_users: Collection[str]) -> Verdict:
    """`user` is None when it is not known who answers."""
    # Before 3.4 Airflow takes an answer as soon as the request is stored, which is before the notifiers run.
    if task.state == "running":
        return Verdict({"unknown": _ASKING})
    handoffs = records.xcoms(connection, XCOM_KEY, [task.id])
    if (layers := _of_notifiers(handoffs[task.id]) if handoffs else []) is None:
        return Verdict({"unknown": _NO_HANDOFF})
    return judge_by_rules(connection, task, user, bot_users, layers)


def judge_by_rules(
    connection: Any, task: Any, user: Any, bot_users: Collection[str], of_notifiers: Sequence[GuardedRoute]
) -> Verdict:
    if (routes := records.routes(connection)) is None:
        return Verdict({"unknown": _NO_ROUTES})
    layers = list(of_notifiers)
    tags = records.tags(connection, task.dag_id) if any(route.tags for route in routes) else ()
    if route := first_match(routes, task.dag_id, task.task_id, tags):
        layers.append(route)

    rules = {rule for layer in layers for rule in layer.rules}
    broken = {rule: why for rule, why in _NEEDS_SEVERAL.items() if rule in rules}
    if "self_approval" in rules and (why := _as_starter(task.dag_run, user)):
        broken["self_approval"] = why
    for task_id in dict.fromkeys(
        each for layer in layers for each in earlier_tasks(layer.not_approver_of, task.task_id)
    ):
        if why := _as_approver(task_id, _approvers(connection, task, task_id, bot_users), user):
            broken.setdefault("not_approver_of", why)
    channel = next((layer.channel for layer in layers if layer.channel), None)
    return Verdict(broken, channel if channel and channel.startswith("#") else None)


def _of_notifiers(handoff: Any) -> list[GuardedRoute] | None:
    try:
        if handoff["version"] not in (VERSION, VERSION_WITH_PRECAUTIONS) or handoff.get("failed"):
            return None
        read = [(Rules(**read_keys(Rules, each["restrictions"])), each["channel"]) for each in handoff["notifiers"]]
    except (KeyError, TypeError, ValueError, AttributeError):
        return None
    return [GuardedRoute(rules=r.guarded, not_approver_of=r.not_approver_of, channel=c and str(c)) for r, c in read]


def _as_starter(run: Any, user: Any) -> str | None:
    if not (starter := run.triggering_user_name):
        # Airflow 3.1 does not hand the starter on to a run that another DAG triggers.
        is_lost = airflow_version.startswith("3.1.") and getattr(run.triggered_by, "value", None) == "operator"
        return "it cannot be told who started this run" if is_lost else None
    is_them = _is(user, starter, "name")
    if is_them is None:
        return "it cannot be told whether you started this run"
    return "you started this run, so someone else must approve it" if is_them else None


def _as_approver(task_id: str, approvers: Sequence[Decider] | None, user: Any) -> str | None:
    if approvers is None:
        return f"it cannot be told who approved {task_id}"
    verdicts = {
        _is(user, name, "name") if name else _is(user, email, "email")
        for name, email in {(each["airflow_user"], each["email"]) for each in approvers}
    }
    if True in verdicts:
        return f"you approved {task_id}, so someone else must approve this"
    return f"it cannot be told whether you approved {task_id}" if None in verdicts else None


def _is(user: Any, name: str | None, kind: str) -> bool | None:
    """Whether a recorded name or e-mail is this user's. None if it may be: a renamed user matches nobody."""
    if user is None or not name:
        return None
    email = describe(user)["email"]
    if name.lower() in _lowered([user.get_name(), email, getattr(user, "get_display_name", user.get_name)()]):
        return True
    if (found := _find(kind, name)) is None:
        return False if kind == "name" or email else None
    return any(str(each.get_id()) == str(user.get_id()) for each in found) if found else None


def _lowered(names: Iterable[str | None]) -> set[str]:
    return {name.lower() for name in names if name}


def _find(kind: str, value: str) -> list[Any] | None:
    """None under an auth manager whose users cannot be looked up."""
    lookup = lookup_for(get_auth_manager())
    return list(lookup(kind, value)) if lookup else None


def _approvers(connection: Any, task: Any, task_id: str, bot_users: Collection[str]) -> list[Decider] | None:
    rows = records.instances(connection, task.dag_id, task.run_id, task_id)
    decisions = records.xcoms(connection, DECISION_KEY, [row.id for row in rows])

    def people(row: Any) -> list[Decider] | None:
        if not row.responded_by or decision.is_rejection(row.options, row.multiple, row.chosen_options):
            return []
        at = row.responded_at.timestamp()
        if named := decision.people_behind(decisions.get(row.id), str(row.id), at):
            return named
        found = _find("id", row.responded_by["id"])
        name = found[0].get_name() if found else row.responded_by["name"]
        return None if name in bot_users else [decision.in_airflow(name, None, at)]

    return decision.approvers(Earlier(row.state, bool(row.responded_at), people(row)) for row in rows)
