"""What the common-ai provider's operators tell of an output that waits for approval. The provider is not imported."""

import json
from typing import Any

from pydantic import TypeAdapter

from hitl_slack.handoff import review_digest

TIMEOUT_DEFAULTS = {"approve": ["Approve"], "reject": ["Reject"]}


def can_review_output(operator: Any) -> bool:
    """Takes a task or its class."""
    return hasattr(operator, "defer_for_approval")


def is_reviewing_output(task: Any) -> bool:
    """The operator sets its subject and body just before it calls its notifiers."""
    return can_review_output(task) and all(
        isinstance(getattr(task, name, None), str) for name in ("subject", "body", "prompt")
    )


def editable_output(task: Any) -> str:
    """The part of the body from the output on, where a reviewer may edit that."""
    return str(task.body.partition(f"Prompt: {task.prompt}\n\n")[2]) if task.allow_modifications else ""


def digest(task: Any) -> str:
    assignees = [user["id"] for user in task.approval_assigned_users]
    return review_digest(TIMEOUT_DEFAULTS.get(task.on_approval_timeout), task.allow_modifications, assignees)


def output_schema(task: Any) -> str | None:
    """The JSON Schema that an edit must meet, as text."""
    if not task.allow_modifications or (output_type := getattr(task, "output_type", str)) is str:
        return None
    try:
        # The provider writes an output by field name.
        return json.dumps(TypeAdapter(output_type).json_schema(by_alias=False))
    except Exception:
        # `output_type` may also be a function or one of pydantic-ai's markers.
        return None


def has_gated_tools(toolset: Any) -> bool:
    """Whether a pydantic-ai toolset, or one inside it, is known before it runs to ask for approval."""
    tools = getattr(toolset, "tools", None)
    gated = isinstance(tools, dict) and any(getattr(tool, "requires_approval", False) for tool in tools.values())
    inner = [toolset.wrapped] if hasattr(toolset, "wrapped") else getattr(toolset, "toolsets", ())
    return gated or hasattr(toolset, "approval_required_func") or any(map(has_gated_tools, inner))
