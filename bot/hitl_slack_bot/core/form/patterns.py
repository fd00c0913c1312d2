"""A schema's `pattern`, matched as Airflow's `re` would, but by `regex`, which has a timeout."""

import math
import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

_MAX_REPEATS = 100_000

# The engines disagree on these: to `regex`, combining marks are word characters, for one.
_WORD = r"[\p{L}\p{N}_]"
_CLASSES = {r"\w": _WORD, r"\W": r"[^\p{L}\p{N}_]", r"\s": r"[\s\x1c-\x1f]", r"\S": r"[^\s\x1c-\x1f]"}
_EDGE = f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))"
_EDGES = {r"\b": _EDGE, r"\B": rf"(?!{_EDGE}|\A\Z)"}
_TOKEN = re.compile(r"\\N\{.*?\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(?!\d+\}|\d*,\d*\})", re.DOTALL)
_SET_TOKEN = re.compile(r"\\.|[\[&|~]|(?<=-)-", re.DOTALL)


def matches(pattern: str, text: str, seconds: float) -> bool:
    return _compile(pattern).search(text, timeout=seconds, concurrent=True) is not None


@lru_cache(maxsize=256)
def _compile(pattern: str) -> "regex.Pattern[str]":
    # Few schemas have a pattern, and an idle bot need not hold the library.
    import regex

    # `regex` unrolls counted repeats as it compiles, where no timeout applies.
    groups = math.prod(int(count) or 1 for count in re.findall(r"\)\s*\{(\d+)", pattern))
    if groups * max(map(int, re.findall(r"[^)]\{(\d+)", pattern)), default=1) > _MAX_REPEATS:
        raise TimeoutError
    classes, edges = ({}, {}) if re.compile(pattern).flags & re.ASCII else (_CLASSES, _EDGES)

    def in_set(found: re.Match[str]) -> str:
        return classes.get(found[0], found[0]) if found[0].startswith("\\") else f"\\{found[0]}"

    def translate(found: re.Match[str]) -> str:
        token = found[0]
        if token.startswith("["):
            return f"[{_SET_TOKEN.sub(in_set, token[1:])}"
        return r"\{" if token == "{" else classes.get(token) or edges.get(token, token)

    # Version 1 nests sets; `-f` turns off its full case folding.
    return regex.compile(f"(?V1)(?-f){_TOKEN.sub(translate, pattern)}")
