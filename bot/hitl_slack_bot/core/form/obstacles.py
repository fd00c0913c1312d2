"""Why a request does not fit in a Slack form. Cheap checks come first, so that huge input is refused quickly."""

import json
from itertools import islice
from typing import Any

from hitl_slack.params import MAX_FIELDS, is_secret
from hitl_slack_bot.core.form.complaints import UNCHECKABLE
from hitl_slack_bot.core.form.fields import Field, Kind, fields_of
from hitl_slack_bot.core.form.schema import schema_fault
from hitl_slack_bot.core.form.typed import to_text
from hitl_slack_bot.core.form.values import MAX_DEPTH, RESERVED_KEYS, UNSTORABLE, one_line, parts
from hitl_slack_bot.core.question import Question

MAX_BODY = 1_000_000
MAX_OPTIONS = 10_000
MAX_TEXT = 2_000_000
MAX_PARTS = 100_000
MAX_RULE_OBJECTS = 1_000

# Upper bounds on the sizes that `slack.form` draws, which `core` may not import. Tests check that they hold.
_FORM_BYTES = 225_000
_FIELD_BYTES = 1_000
_CHOICE_BYTES = 130
_LISTED_CHOICES = 100
_NEVER_SHORTENED = 55
_LABEL_LENGTH = 75
_NOTE_LENGTH = 2_000
_MAYBE_INDENTED = (Kind.JSON, Kind.JSON_TEXT, Kind.MIXED)

_TOO_LARGE = "Its options and fields are too large for a Slack form."


def obstacle(question: Question) -> str | None:
    """A sentence on why the request must be answered in Airflow, or None if Slack can carry it."""
    if len(question.params) > MAX_FIELDS:
        return f"It has {len(question.params):,} fields, and a Slack form holds {MAX_FIELDS}."
    if len(question.options) > MAX_OPTIONS:
        return f"It has {len(question.options):,} options, and the most that Slack can offer is {MAX_OPTIONS:,}."
    if not question.options:
        return "It has no options to choose from."
    if len(question.body) > MAX_BODY:
        return f"Its text is longer than {MAX_BODY:,} characters."
    if reason := _content_obstacle(question):
        return reason
    if any(is_secret(param.rules) for param in question.params):
        return "It has a secret field, and secrets are kept out of Slack."
    fields = fields_of(question)
    for field in fields:
        if fault := _field_obstacle(field):
            return f"The field “{field.label[:_LABEL_LENGTH]}” cannot be filled in from Slack: {fault}."
    weight = _choices_weight([one_line(option) for option in dict.fromkeys(question.options)], len(question.defaults))
    return _TOO_LARGE if weight + sum(map(_field_weight, fields)) > _FORM_BYTES else None


def _content_obstacle(question: Question) -> str | None:
    content = [question.options, *([p.key, p.default, p.description, p.rules] for p in question.params)]
    found = list(islice(parts(content), MAX_PARTS + 1))
    texts = [part for part, _ in found if isinstance(part, str)]
    if len(found) > MAX_PARTS or sum(map(len, texts)) > MAX_TEXT:
        return _TOO_LARGE
    if max(depth for _, depth in found) > MAX_DEPTH + 2:
        return f"One of its fields is nested more than {MAX_DEPTH} levels deep."
    if sum(isinstance(part, dict) for param in question.params for part, _ in parts(param.rules)) > MAX_RULE_OBJECTS:
        return "Its fields have too many rules to check."
    if UNSTORABLE.search("".join(texts)):
        return "Its options or fields hold a character that cannot be sent back (NUL or half an emoji)."
    return None


def _field_obstacle(field: Field) -> str | None:
    if field.param.key in RESERVED_KEYS:
        return "Airflow reserves its name"
    if fault := schema_fault(field.param.rules):
        return f"its rules {fault}"
    complaint = field.complaint(field.default)
    if complaint == UNCHECKABLE:
        return "its rules are circular, incomplete or too slow to check"
    if complaint and field.kind is Kind.HIDDEN:
        return "its fixed value is one that Airflow would refuse"
    if len(field.choices) > MAX_OPTIONS:
        return f"it has more than {MAX_OPTIONS:,} choices"
    return None


def _weight(value: Any, indent: int | None = None) -> int:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
    return len(json.dumps(text))


def _field_weight(field: Field) -> int:
    if field.kind is Kind.HIDDEN:
        return 0
    notes = [field.label, field.text("section"), field.description, *map(one_line, field.listed("examples")[:20])]
    default = _weight(field.default)
    weight = _FIELD_BYTES + sum(_weight(note[:_NOTE_LENGTH]) * 2 for note in notes)
    weight += _FIELD_BYTES if field.text("description_md") else 0
    # A long default is drawn in pieces; a short one may be indented, and repeated in the hint.
    drawn = max(default, _weight(to_text(field, 0))) if field.kind in _MAYBE_INDENTED else default
    weight += drawn * 21 // 20 + min(_weight(field.default, indent=2), 12 * _NOTE_LENGTH)
    preset = len(field.default) if isinstance(field.default, list) else 1
    return weight + _choices_weight([field.name_of(choice) for choice in field.choices], preset)


def _choices_weight(names: list[str], preset: int) -> int:
    """The listed choices, those picked at the start, and the long ones written out."""
    each = sorted((_CHOICE_BYTES + _weight(name[:_LABEL_LENGTH]) for name in names), reverse=True)
    listed = sum(each) if len(names) <= _LISTED_CHOICES else 0
    written_out = sum(_weight(name) * 21 // 20 + 10 for name in names if len(name) > _NEVER_SHORTENED)
    return listed + sum(each[: min(preset, _LISTED_CHOICES)]) + written_out
