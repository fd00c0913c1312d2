"""From Airflow's JSON to a snapshot without the values of password params."""

from collections.abc import Mapping
from typing import Any

from hitl_slack.handoff import question_digest
from hitl_slack.params import MASK, as_listed, is_secret, redact
from hitl_slack_bot.core.question import AirflowUser, Answer, Param, Question
from hitl_slack_bot.core.snapshot import Attempt, Response, Snapshot
from hitl_slack_bot.sources.airflow.discovery import WAITING_STATES
from hitl_slack_bot.sources.airflow.rows import MALFORMED, Row, read_path, read_time
from hitl_slack_bot.sources.hitl import rendered

MAX_SIZE = 5_000_000
MAX_DEPTH = 40

_PLACEHOLDER = Question(subject="A request that can be read only in Airflow", options=())


def read_snapshot(row: Row, deployment: str = "") -> Snapshot | None:
    """None when the row does not even say which attempt it is."""
    try:
        task = row["task_instance"]
        path = read_path(task)
        read_time(row["created_at"])
        known = {
            "attempt": Attempt(
                path=path,
                id=task["id"],
                created_at=row["created_at"],
                try_number=task["try_number"],
                deployment=deployment,
            ),
            "state": task["state"],
            "waiting": task["state"] in WAITING_STATES and not row.get("responded_at"),
            "ended_at": read_time(task["end_date"]).timestamp() if task.get("end_date") else None,
        }
        try:
            return Snapshot(**known, **_contents(row))
        except MALFORMED:
            return Snapshot(**known, question=_PLACEHOLDER, response=read_response(row), unreadable=True)
    except MALFORMED:
        return None


def without_text(snapshot: Snapshot) -> Snapshot:
    """For a request that cannot be checked for secrets."""
    options = snapshot.question.options if snapshot.question.is_approval else (MASK,)
    question = _PLACEHOLDER.model_copy(update={"options": options})
    return snapshot.model_copy(update={"question": question, "map_label": None, "unreadable": True})


def read_response(row: Row) -> Response | None:
    """Has the values only when the row shows that none of them is secret."""
    if not row.get("responded_at"):
        return None
    user = row.get("responded_by_user") or row.get("responded_by")
    return Response(
        answer=Answer(options=row.get("chosen_options") or (), values=_public_values(row)),
        at=read_time(row["responded_at"]).timestamp(),
        by=_user(user) if user else None,
    )


def _contents(row: Row) -> dict[str, Any]:
    if not _within_limits([row.get(key) for key in ("subject", "body", "options", "defaults", "params")]):
        raise ValueError("too large or too deeply nested")
    if not row["options"]:
        raise ValueError("nothing to choose")
    params = as_listed(row.get("params") or {})
    question = Question(
        subject=redact(row["subject"], params),
        body=redact(row.get("body") or "", params),
        options=row["options"],
        defaults=row.get("defaults") or (),
        multiple=row.get("multiple") or False,
        params=tuple(_param(key, params) for key in params),
    )
    assignees = tuple(map(_user, row.get("assigned_users") or ()))
    label = row["task_instance"].get("rendered_map_index")
    return {
        "question": question,
        "digest": question_digest(
            question.options, question.defaults, question.multiple, params, [user.id for user in assignees]
        ),
        "assignees": assignees,
        "response": read_response(row),
        "map_label": redact(label, params) if label else None,
        "asked_in_this_try": _asked_in_this_try(row),
        **_rendered(row["task_instance"], params),
    }


def _param(key: str, params: Mapping[str, Row]) -> Param:
    default, rules = params[key]["value"], params[key].get("schema") or {}
    if is_secret(rules):
        # Nearly any keyword (default, examples, const, enum, pattern) can give the value away, so few are kept.
        title = {"title": redact(rules["title"], params)} if rules.get("title") else {}
        default, rules = None, {"type": rules.get("type", "string"), "format": "password", **title}
    description = params[key].get("description")
    return Param(key=key, default=default, description=description and redact(description, params), rules=rules)


def _public_values(row: Row) -> dict[str, Any]:
    params, values = row.get("params"), row.get("params_input")
    if not (isinstance(params, dict) and isinstance(values, dict) and _within_limits(values)):
        return {}
    return {} if is_secret(params) else values


def _rendered(task: Row, params: Mapping[str, Row]) -> dict[str, Any]:
    if not (fields := task.get("rendered_fields")):
        return {}
    text = rendered.whole_text(fields)
    return {
        "rendered_text": tuple(redact(each, params) for each in text) if text and _within_limits([*text]) else None,
        "rendered_prompt": rendered.prompt(fields),
        "masked_copies": rendered.masked_copies(fields),
    }


def _asked_in_this_try(row: Row) -> bool:
    # Both, because the worker's clock gives one and the scheduler's the other, and either may be behind.
    began = [row["task_instance"].get(name) for name in ("start_date", "queued_when")]
    return any(began) and all(read_time(row["created_at"]) >= read_time(moment) for moment in began if moment)


def _user(user: Row) -> AirflowUser:
    return AirflowUser(id=str(user["id"]), name=user["name"])


def _within_limits(value: object) -> bool:
    size, level = 0, [value]
    for _ in range(MAX_DEPTH):
        below: list[object] = []
        for part in level:
            size += len(part) + 2 if isinstance(part, str) else 2
            if isinstance(part, dict):
                below += [*part, *part.values()]
            elif isinstance(part, list):
                below += part
        if size > MAX_SIZE or not below:
            return size <= MAX_SIZE
        level = below
    return False
