"""A task instance's `rendered_fields`: its templated arguments, masked by Airflow and truncated if long."""

from ast import literal_eval
from collections.abc import Mapping
from itertools import islice
from typing import Any

from hitl_slack.params import MASK, strings_in
from hitl_slack_bot.core.snapshot import MaskedCopy

_TRUNCATED = "Truncated. You can change this behaviour in [core]max_templated_field_length. "
_MOST_COPIES = 50


def whole_text(fields: Mapping[str, Any]) -> tuple[str, str] | None:
    """The subject and body, if both are there in full."""
    if not {"subject", "body"} <= fields.keys():
        return None
    subject, body = fields["subject"], fields["body"] or ""
    is_whole = all(isinstance(text, str) and not text.startswith(_TRUNCATED) for text in (subject, body))
    return (subject, body) if is_whole else None


def prompt(fields: Mapping[str, Any]) -> str | None:
    found = fields.get("prompt")
    return found if isinstance(found, str) else None


def masked_copies(fields: Mapping[str, Any]) -> dict[str, MaskedCopy]:
    """The texts that have a mask in them, by field."""
    if {"subject", "body"} <= fields.keys():
        fields = {name: fields[name] for name in ("subject", "body")}
    copies = (
        (name if isinstance(value, str) else f"{name}.{number}", _read(text))
        for name, value in fields.items()
        for number, text in enumerate(strings_in(value))
    )
    return dict(islice(((name, copy) for name, copy in copies if _shows_a_mask(copy)), _MOST_COPIES))


def _shows_a_mask(copy: MaskedCopy) -> bool:
    return MASK in copy.text or (copy.truncated and copy.text.endswith("*"))


def _read(text: str) -> MaskedCopy:
    if not text.startswith(_TRUNCATED):
        return MaskedCopy(text=text)
    kept = text.removeprefix(_TRUNCATED)
    if kept.startswith(("'", '"')) and kept.endswith(f"{kept[0]}... "):
        # Airflow 3.1 writes what it keeps as a Python literal.
        try:
            return MaskedCopy(text=str(literal_eval(kept.removesuffix("... "))), truncated=True)
        except (ValueError, SyntaxError):
            pass
    return MaskedCopy(text=kept.removesuffix("..."), truncated=True)
