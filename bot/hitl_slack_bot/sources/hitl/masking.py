"""Keeps the secrets that Airflow masks out of a request.

Airflow stores a request in clear. Comparing its text with a masked copy shows what the secrets are, and they are then
cut from every part of the request.
"""

import re
from collections.abc import Collection, Mapping

from hitl_slack.handoff import FormPart
from hitl_slack.params import MASK, cut_out, strings_in
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.snapshot import MaskedCopy

# A mask is three stars, or more where Markdown's own stars touch it.
_MASKS = re.compile(r"\*{3,}")
_OWN_COPY = ("subject", "body", "map_label")
# With less text around its masks, a copy would seem to be quoted nearly anywhere.
_LEAST_CONTEXT = 4
# A shorter ending, such as a full stop, may also occur inside the secret before it.
_DISTINCT_ENDING = 12


def find_secrets(question: Question, map_label: str | None, copies: Mapping[str, MaskedCopy]) -> set[str]:
    """The masked copy of another field, such as a prompt, is used where the subject or body quotes that field."""
    texts = {"subject": question.subject, "body": question.body, "map_label": map_label or ""}
    found: set[str] = set()
    for name, copy in copies.items():
        if name in _OWN_COPY:
            found.update(_masked_parts(texts[name], copy, is_own_copy=True))
        else:
            for text in (question.subject, question.body):
                found.update(_masked_parts(text, copy, is_own_copy=False))
    return {secret for part in found if (secret := part.strip("*"))}


def unlocated(question: Question, copies: Mapping[str, MaskedCopy]) -> bool:
    """Whether the subject's or the body's copy shows a secret, yet differs too much from the text to say where."""
    texts = {"subject": question.subject, "body": question.body}
    return any(
        not texts[name].startswith(copy.text) and not _masked_parts(texts[name], copy, is_own_copy=True)
        for name, copy in copies.items()
        if name in texts
    )


def secret_form_parts(question: Question, secrets: Collection[str]) -> set[FormPart]:
    if not secrets:
        return set()
    parts: dict[FormPart, object] = {
        "options": question.options,
        "params": [[param.key, param.default, param.description, param.rules] for param in question.params],
    }
    texts = {name: "\0".join(strings_in(part)) for name, part in parts.items()}
    return {name for name, text in texts.items() if cut_out(text, secrets) != text}


def without_secrets(question: Question, secrets: Collection[str], form_parts: Collection[FormPart]) -> Question:
    """Options and params must go back to Airflow exactly, so those with a secret are dropped instead of edited."""
    question = question.but(subject=cut_out(question.subject, secrets), body=cut_out(question.body, secrets))
    if "options" in form_parts:
        question = question.but(options=(MASK,), defaults=(MASK,) if question.defaults else ())
    return question.but(params=()) if "params" in form_parts else question


def _masked_parts(text: str, copy: MaskedCopy, *, is_own_copy: bool) -> list[str]:
    """What `text` has where the copy has masks. Empty if the copy is not of this text or of a part of it."""
    if text.startswith(copy.text):
        return []
    # Truncation can cut a mask in two.
    first, *rest = _MASKS.split(copy.text + MASK if copy.truncated and copy.text.endswith("*") else copy.text)
    if not rest:
        return []
    is_aligned = is_own_copy and text.startswith(first)
    start = len(first) if is_aligned else _start_of_quote(text, first, rest)
    if start is None:
        return []
    *middle, last = rest
    parts = []
    for piece in middle:
        if (end := text.find(piece, start + 1)) < 0:
            return []
        parts.append(text[start:end])
        start = end + len(piece)
    if is_aligned and not copy.truncated and text.endswith(last):
        end = len(text) - len(last)
    else:
        end = _end_of_last_secret(text, start, last)
    return [*parts, text[start:end]] if end > start else []


def _start_of_quote(text: str, first: str, rest: list[str]) -> int | None:
    """Where the first secret begins, when the copy is of something that `text` quotes."""
    if len("".join([first, *rest]).strip()) < _LEAST_CONTEXT or (earliest := text.find(first)) < 0:
        return None
    if not rest[0]:
        return earliest + len(first)
    if (following := text.find(rest[0], earliest + len(first) + 1)) < 0:
        return None
    if first:
        return text.rfind(first, 0, following - 1) + len(first)
    paragraph = text.rfind("\n\n", 0, following)
    return paragraph + 2 if paragraph >= 0 else 0


def _end_of_last_secret(text: str, start: int, ending: str) -> int:
    """If `ending` is too short to be sure of, takes its last match in the paragraph, and so hides the most."""
    paragraph_end = text.find("\n\n", start + 1)
    latest = text.rfind(ending, start + 1, len(text) if paragraph_end < 0 else paragraph_end)
    return latest if len(ending) < _DISTINCT_ENDING and latest >= 0 else text.find(ending, start + 1)
