"""What an operator tells of the question that it asks."""

import json
from datetime import timedelta
from typing import Any

from hitl_slack import ai_operators
from hitl_slack.handoff import question_digest
from hitl_slack.params import as_listed


def tells_its_question(task: Any) -> bool:
    """Not true of `request_input()`, or of an unknown operator with a request of its own making."""
    return has_form(task) or ai_operators.is_reviewing_output(task)


def has_form(task: Any) -> bool:
    """True of HITLOperator and its heirs."""
    return all(hasattr(task, name) for name in ("subject", "options", "serialized_params"))


def listed_params(task: Any) -> dict[str, dict[str, Any]]:
    return {key: task.params.get_param(key).dump() for key in task.params}


def digest(task: Any) -> str:
    if ai_operators.is_reviewing_output(task):
        return ai_operators.digest(task)
    # Through JSON, as the bot will see them.
    params = as_listed(json.loads(json.dumps(task.serialized_params, default=str)))
    assignees = [user["id"] for user in task.assigned_users or []]
    return question_digest(task.options, task.defaults, task.multiple, params, assignees)


def response_timeout(task: Any) -> timedelta | None:
    if ai_operators.is_reviewing_output(task):
        return task.approval_timeout or None
    # Older providers have no response_timeout, and wait for as long as execution_timeout.
    timeout = getattr(task, "response_timeout", task.execution_timeout if has_form(task) else None)
    return timeout if isinstance(timeout, timedelta) else None
