"""Reads the request with which the common-ai provider's agent asks to call tools."""

import re
from typing import Any

from hitl_slack_bot.core.form import json_text
from hitl_slack_bot.core.form.values import as_json
from hitl_slack_bot.core.question import Excerpt, Question

_OPENING = "The agent wants to run:\n\n"
# The arguments are JSON, so a line break in one of them is escaped and cannot end the fence.
_CALL = re.compile(r"\*\*(.+)\*\*\n\n```json\n(\{\}|\{\n(?: .*\n)+\})\n```(?:\n\n|\Z)")
_ONE_LINE = 100
# JSON leaves these unescaped, and a client may start a new line at them.
_LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def with_tool_calls(question: Question) -> Question:
    """Any other question comes back as it is."""
    keys = {param.key for param in question.params}
    if not (question.is_approval and "reason" in keys and question.body.startswith(_OPENING)):
        return question
    excerpts, start = [], len(_OPENING)
    while call := _CALL.match(question.body, start):
        excerpts.append(Excerpt(label=f"Call {call[1]}", text=_readable(call[2])))
        start = call.end()
    if not excerpts or start < len(question.body):
        return question
    params = tuple(param.but(role="reason") if param.key == "reason" else param for param in question.params)
    return question.but(excerpts=tuple(excerpts), params=params, times_out=bool(question.defaults))


def _readable(arguments: str) -> str:
    try:
        lines = [_argument(name, value) for name, value in json_text.parsed(arguments).items()]
    except ValueError:
        return arguments
    # Short ones first, so that a card which is cut still shows them.
    lines.sort(key=lambda line: len(line) > _ONE_LINE)
    return "\n".join(lines).translate(_LINE_SEPARATORS) or "(no arguments)"


def _argument(name: str, value: Any) -> str:
    """Text is quoted or has a bar before each line, so that it cannot pass for a number or for another argument."""
    name = name if name.isidentifier() else as_json(name)
    if isinstance(value, str) and len(value.splitlines()) > 1:
        return "\n  │ ".join([f"{name}:", *value.splitlines()])
    if isinstance(value, dict | list) and len(as_json(value)) > _ONE_LINE:
        return f"{name}: {as_json(value, indent=2)}"
    return f"{name}: {as_json(value)}"
