"""What both sides must agree on about a request's params."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# A modal holds 100 blocks, and a field can need a second one for a heading or a long default.
MAX_FIELDS = 45

MASK = "***"

# Cutting a shorter secret out of a text would show where it stands, and so what it is.
_SHORTEST_REDACTED = 4
_TOJSON = {ord(character): f"\\u{ord(character):04x}" for character in "<>&'"}


def as_listed(params: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Each param as `{value, schema, ...}`. Before Airflow 3.1.3 a request holds their bare values."""
    return {
        key: param if isinstance(param, Mapping) and {"value", "schema"} <= param.keys() else {"value": param}
        for key, param in params.items()
    }


def is_secret(schema: Any) -> bool:
    """Whether a param's schema marks it, or any part of it, as a password."""
    return any(isinstance(part, Mapping) and part.get("format") == "password" for part in _parts(schema))


def redact(text: str, params: Mapping[str, Mapping[str, Any]]) -> str:
    """Cut secret defaults out of a subject or body. Params are as Airflow lists them: `{value, schema, ...}`."""
    defaults = [param.get("value") for param in params.values() if is_secret(param.get("schema"))]
    secrets = [str(part) for part in _parts(defaults) if isinstance(part, str | int) and not isinstance(part, bool)]
    return cut_out(text, secrets)


def cut_out(text: str, secrets: Iterable[str]) -> str:
    spellings = [each for secret in secrets if len(secret) >= _SHORTEST_REDACTED for each in _spellings(secret)]
    for spelling in sorted(dict.fromkeys(spellings), key=len, reverse=True):
        text = text.replace(spelling, MASK)
    return text


def strings_in(value: Any) -> Iterator[str]:
    """Every string in a JSON value, keys included."""
    for part in _parts(value):
        yield from (each for each in (part if isinstance(part, Mapping) else [part]) if isinstance(each, str))


def _spellings(secret: str) -> list[str]:
    """As it is, and as `{{ params }}`, `json.dumps` and Jinja's `tojson` write it."""
    in_json = json.dumps(secret)[1:-1]
    return [secret, repr(secret)[1:-1], in_json, in_json.translate(_TOJSON)]


def _parts(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, Mapping):
            pending.extend(part.values())
        elif isinstance(part, list | tuple):
            pending.extend(part)
