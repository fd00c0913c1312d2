"""JSON that travels as a string, as a model's structured output does."""

import json
from typing import Any

from hitl_slack_bot.core.form.values import MAX_DEPTH, as_json, parts

MEDIA_TYPE = "application/json"
MAX_INDENTED = 30_000
"""JSON that indenting would make longer than this is left on one line."""


def parsed(text: str) -> Any:
    """Raises ValueError unless the text is JSON of a depth that can be worked with."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if any(depth > MAX_DEPTH for _, depth in parts(value)):
        raise ValueError("nested too deeply")
    return value


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def indented(text: str) -> str:
    """Compact JSON with indentation. Other text stays as it is, since parsing could hide a repeated key or a digit."""
    try:
        if len(text) > MAX_INDENTED or compact(value := parsed(text)) != text:
            return text
    except ValueError:
        return text
    spread = as_json(value, indent=2)
    return spread if len(spread) <= MAX_INDENTED else text
