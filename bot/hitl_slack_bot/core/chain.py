"""The audit's hash chain. A record's hash covers the one before it, and the digests of its texts."""

import re
from hashlib import sha256
from typing import NamedTuple

UNCHAINED = ""
"""The hash of a record from before the chain, and so the hash that the first chained record follows."""

_HEAD = re.compile(r"(\d{1,18}):([0-9a-f]{64})")


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def link(previous: str, record: str) -> str:
    """The hash of a record, given as the JSON that is stored."""
    return digest(previous + record)


class Head(NamedTuple):
    """Stands for the whole chain up to one record."""

    number: int
    hash: str

    def __str__(self) -> str:
        return f"{self.number}:{self.hash}"

    @classmethod
    def parse(cls, written: str) -> "Head | None":
        found = _HEAD.fullmatch(written.strip().lower())
        return cls(int(found[1]), found[2]) if found else None
