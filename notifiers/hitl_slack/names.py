"""Slack's channels, people and groups, from the way people write them to one clean form."""

import re
from collections.abc import Iterable

EVERYONE = "everyone"

_USER_ID = re.compile(r"[UW][A-Z0-9]{2,}")
_GROUP_ID = re.compile(r"S[A-Z0-9]{2,}")
# Real ids hold a digit, which tells them from a name typed in capitals, such as DEPLOYMENTS.
_CONVERSATION_ID = re.compile(r"[CGDUW](?=[A-Z]*\d)[A-Z0-9]{2,}")
_EMAIL = re.compile(r"[^@\s,<>\[\]()\"]+@[^@\s,<>\[\]()\"']+")
_HANDLE = re.compile(r"[^@#\s,<>]+")


def is_user_id(name: str) -> bool:
    return bool(_USER_ID.fullmatch(name))


def is_email(name: str) -> bool:
    return bool(_EMAIL.fullmatch(name))


def is_group_id(name: str) -> bool:
    return bool(_GROUP_ID.fullmatch(name))


def is_group(name: str) -> bool:
    return name.startswith("@") or is_group_id(name)


def clean_channel(written: str) -> str:
    """A `#name`, a channel id, or a person's id or e-mail."""
    name = written.strip()
    if _CONVERSATION_ID.fullmatch(name):
        return name
    if is_email(name):
        return name.lower()
    if _HANDLE.fullmatch(bare := name.removeprefix("#").strip()):
        return f"#{bare.lower()}"
    raise ValueError(f"{written!r} is not a channel: write a name such as #approvals, an id, or a person's e-mail")


def clean_person(written: str) -> str:
    """A user id, an e-mail, an `@group` or its id, or `everyone`."""
    name = written.strip()
    if is_user_id(name) or is_group_id(name):
        return name
    if is_email(name) or name.lower() == EVERYONE or (name.startswith("@") and _HANDLE.fullmatch(name[1:])):
        return name.lower()
    raise ValueError(
        f"{written!r} names nobody: write a Slack user id such as U0123ABCD, an e-mail, an @group or {EVERYONE}"
    )


def clean_people(written: str | Iterable[str]) -> tuple[str, ...]:
    """A list, or one comma-separated string, without blanks and repeats."""
    items = [written] if isinstance(written, str) else written
    return tuple(dict.fromkeys(clean_person(name) for item in items for name in item.split(",") if name.strip()))
