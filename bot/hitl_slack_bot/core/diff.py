"""What changed between two texts, word by word."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

_WORDS = re.compile(r"\w+|\s+|.")
# difflib's time grows faster than its input, so it is given this many lines or words at once.
_WINDOW = 400


class Change(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


def changes(old: str, new: str) -> list[Change]:
    """Without the added parts they spell `old`, and without the removed ones `new`."""
    found: list[Change] = []
    for old_lines, new_lines in _aligned(old.splitlines(keepends=True), new.splitlines(keepends=True)):
        if old_lines == new_lines:
            found.append(Change("same", old_lines))
            continue
        for before, after in _aligned(_WORDS.findall(old_lines), _WORDS.findall(new_lines)):
            found += (
                [Change("same", before)] if before == after else [Change("removed", before), Change("added", after)]
            )
    runs = groupby((change for change in found if change.text), lambda change: change.kind)
    return [Change(kind, "".join(change.text for change in run)) for kind, run in runs]


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    """Consecutive stretches of the two, in pairs that are either equal or replace one another."""
    i = j = 0
    while i < len(old) or j < len(new):
        a, b = old[i : i + _WINDOW], new[j : j + _WINDOW]
        steps = SequenceMatcher(None, a, b).get_opcodes()
        kind, a_start, _, b_start, _ = steps[-1]
        if kind != "equal" and max(a_start, b_start) > _WINDOW // 2:
            # What is left over at the window's end may match what comes next.
            steps.pop()
        for _, a_start, a_end, b_start, b_end in steps:
            yield "".join(a[a_start:a_end]), "".join(b[b_start:b_end])
        i, j = i + steps[-1][2], j + steps[-1][4]
