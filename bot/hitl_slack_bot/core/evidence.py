"""The rules in force, as the audit keeps them."""

from dataclasses import fields, is_dataclass
from typing import Any

from pydantic_core import to_json

from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.rules import Policy


def rules_text(request: Request, rules: Policy) -> str:
    """JSON of the rules as they were written, with the facts that they turned on. What is not set is left out."""
    terms = request.terms
    in_force = {
        "route": _as_written(rules.route),
        "notifiers": [*filter(None, _as_written(terms.restrictions))],
        "answer_as": "person" if rules.as_person else "bot",
        "assigned_users": [user.name for user in terms.assignees],
        "escalated": rules.escalated,
        "started_by": not rules.self_approval and terms.starter,
        "earlier_approvers": [who.model_dump(exclude_none=True) for who in terms.earlier_approvers or ()],
        "withheld_options": not rules.link_only and request.withheld,
    }
    return to_json({name: value for name, value in in_force.items() if value}).decode()


def _as_written(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_written(item) for item in value]
    if not is_dataclass(value):
        return value
    keys = ((key, getattr(value, key.name)) for key in fields(value))
    return {key.name: _as_written(setting) for key, setting in keys if setting != key.default}
