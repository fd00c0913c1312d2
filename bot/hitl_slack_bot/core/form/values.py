"""JSON values: comparing them, showing them, and what cannot travel through Airflow."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

MAX_DEPTH = 32

# Airflow's serialisers read these as instructions, and the answer becomes an XCom.
RESERVED_KEYS = frozenset(
    {"__classname__", "__version__", "__data__", "__id__", "__cache__", "__type", "__source", "__var"}
)
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Control characters other than tabs and line ends, and those that reorder the text after them.
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


def parts(value: Any) -> Iterator[tuple[Any, int]]:
    """A value and everything in it, keys too, each with its depth."""
    pending = [(value, 0)]
    while pending:
        part, depth = pending.pop()
        yield part, depth
        if isinstance(part, dict):
            pending.extend((inner, depth + 1) for pair in part.items() for inner in pair)
        elif isinstance(part, list | tuple):
            pending.extend((inner, depth + 1) for inner in part)


def transport_fault(value: Any) -> str | None:
    """Why Airflow could not store this value or hand it to the task, whatever the schema says."""
    for part, depth in parts(value):
        if depth > MAX_DEPTH:
            return f"Use at most {MAX_DEPTH} levels of nesting."
        if isinstance(part, dict) and (reserved := RESERVED_KEYS.intersection(part)):
            return f"Airflow reserves the key {min(reserved)}. Use another name."
        if isinstance(part, str) and UNSTORABLE.search(part):
            return "This holds a character that Airflow cannot store (NUL or half an emoji). Type it afresh."
        if isinstance(part, float) and not math.isfinite(part):
            return "Use a finite number: Airflow cannot store NaN or Infinity."
        # A task gets its answer as MessagePack, which has 64-bit integers.
        if isinstance(part, int) and not -(2**63) <= part < 2**64:
            return "This number is too large for Airflow. Use a smaller one."
    return None


def identity(value: Any) -> Any:
    """A hashable key, equal for values that JSON Schema takes as equal: 1 is 1.0, but is not true."""
    if isinstance(value, dict):
        return frozenset((key, identity(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return ("list", *map(identity, value))
    return ("bool", value) if isinstance(value, bool) else value


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)


def printable(text: str) -> str:
    """Spells out invisible and reordering characters, so that the text cannot look like another."""
    return UNSTORABLE.sub("\ufffd", _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text))


def one_line(value: Any) -> str:
    """A value as a label. Text is quoted where its spacing or an unseen character could hide a difference."""
    if not isinstance(value, str):
        return "(none)" if value is None else as_json(value)
    if not value:
        return "(empty)"
    if value == " ".join(value.split()) and not _CONTROL.search(value):
        return value
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", as_json(value))
