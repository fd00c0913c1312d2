"""What both sides must agree on about a request's params."""

from collections.abc import Iterator, Mapping
from typing import Any

# A modal holds 100 blocks, and a field can need a second one for a heading or a long default.
MAX_FIELDS = 45

# Cutting a shorter secret out of a text would show where it stands, and so what it is.
_SHORTEST_REDACTED = 4


def is_secret(schema: Any) -> bool:
    """Whether a param's schema marks it, or any part of it, as a password."""
    return any(isinstance(part, Mapping) and part.get("format") == "password" for part in _parts(schema))


def redact(text: str, params: Mapping[str, Mapping[str, Any]]) -> str:
    """Cut secret defaults out of a subject or body. Params are as Airflow lists them: `{value, schema, ...}`."""
    defaults = [param.get("value") for param in params.values() if is_secret(param.get("schema"))]
    secrets = [str(part) for part in _parts(defaults) if isinstance(part, str | int) and not isinstance(part, bool)]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_REDACTED:
            text = text.replace(secret, "***")
    return text


def _parts(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, Mapping):
            pending.extend(part.values())
        elif isinstance(part, list | tuple):
            pending.extend(part)
