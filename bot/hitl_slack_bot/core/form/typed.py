"""Converts a field's value to the text that a person edits, and back."""

import json
import math
import re
import unicodedata
from decimal import Decimal, InvalidOperation
from typing import Any

from hitl_slack_bot.core.form import json_text
from hitl_slack_bot.core.form.complaints import complaint
from hitl_slack_bot.core.form.fields import Field, Kind
from hitl_slack_bot.core.form.values import MAX_DEPTH, as_json

_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．－−", "0123456789.--")


class Unreadable(Exception):
    """What was entered cannot be used. The message tells the person what to change."""


def to_text(field: Field, limit: int) -> str:
    """The default as text to edit. JSON is indented, unless only that would take it past the limit."""
    value = field.default
    if value is None:
        return ""
    if isinstance(value, str) and field.kind is not Kind.JSON:
        return json_text.indented(value) if field.kind is Kind.JSON_TEXT else value
    if field.kind is Kind.LINES and isinstance(value, list):
        return "\n".join(value)
    if type(value) in (int, float):
        return format(Decimal(repr(value)), "f")
    indented, flat = as_json(value, indent=2), as_json(value)
    return indented if len(indented) <= (limit if len(flat) <= limit else json_text.MAX_INDENTED) else flat


def tidy(text: str) -> str:
    """Normalises what Slack's clients may change on their own, to tell whether a person edited the text."""
    return unicodedata.normalize("NFC", _unix(text)).replace("\xa0", " ").strip()


def as_typed(text: str) -> str:
    """What a person entered, without what their system added."""
    return _unix(text).removeprefix("\ufeff")


def from_text(field: Field, text: str, *, multiline: bool) -> Any:
    match field.kind:
        case Kind.INTEGER | Kind.NUMBER:
            return _number(text, whole=field.kind is Kind.INTEGER)
        case Kind.LINES:
            return _lines(text)
        case Kind.JSON:
            return _json(text)
        case Kind.JSON_TEXT:
            return _json_text(field, text)
    text = text if multiline else text.strip()
    return _mixed(field, text) if field.kind is Kind.MIXED else text


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _number(text: str, *, whole: bool) -> int | float:
    text = text.strip().translate(_PLAIN_DIGITS)
    if "," in text:
        raise Unreadable("Leave out the comma: write 1000 for a thousand, and 1.5 for one and a half.")
    if not _NUMBER.fullmatch(text):
        raise Unreadable("Enter a whole number, such as 42." if whole else "Enter a number, such as 42 or 0.5.")
    exact = Decimal(text)
    if whole and exact != int(exact):
        raise Unreadable("Enter a whole number, with no decimals.")
    return int(exact) if whole or text.lstrip("+-").isdigit() else _float(text)


def _float(text: str) -> float:
    # Infinity is let through here, since `transport_fault` refuses it in better words.
    if math.isfinite(number := float(text)) and Decimal(repr(number)) != Decimal(text):
        raise Unreadable("A number here would be rounded on its way to Airflow. Use at most 15 digits.")
    return number


def _lines(text: str) -> list[str]:
    try:
        is_json_list = isinstance(_json(text), list)
    except Unreadable:
        is_json_list = False
    if is_json_list:
        raise Unreadable("This looks like a JSON list. Write one item on each line, with no brackets or quotes.")
    return [line.strip() for line in text.split("\n") if line.strip()]


def _json(text: str) -> Any:
    try:
        return json.loads(text.strip(), object_pairs_hook=_object, parse_float=_float)
    except InvalidOperation:
        raise Unreadable("A number here has too large an exponent. Use a smaller one.") from None
    except RecursionError:
        raise Unreadable(f"Use at most {MAX_DEPTH} levels of nesting.") from None
    except json.JSONDecodeError as error:
        culprit = error.doc[error.pos : error.pos + 1]
        if re.search("[“”„‘’]", culprit or text):
            raise Unreadable('JSON needs straight double quotes ("), and this has curly ones. Replace them.') from None
        if culprit == "'":
            raise Unreadable('JSON needs double quotes ("), and this has single ones. Replace them.') from None
        if culprit == "\xa0":
            raise Unreadable("JSON needs ordinary spaces, and this has non-breaking ones. Replace them.") from None
        raise Unreadable(f"This is not valid JSON. {error.msg}: line {error.lineno}, column {error.colno}.") from None


def _json_text(field: Field, text: str) -> str:
    value, content = _json(text), field.rules.get("contentSchema")
    if found := complaint(content if isinstance(content, dict) else {}, value):
        raise Unreadable(found)
    was_compact = isinstance(field.default, str) and json_text.indented(field.default) != field.default
    return json_text.compact(value) if was_compact else text


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(merged := dict(pairs)) < len(pairs):
        raise Unreadable("A key appears twice in one object. Keep one of them.")
    return merged


def _mixed(field: Field, text: str) -> Any:
    if not field.types and not field.complaint(text):
        return text
    try:
        value = _json(text)
    except Unreadable:
        if field.types & {"object", "array"} and text.lstrip().startswith(("{", "[")):
            raise
        return text
    # As numbers, version 1.10 and commit 1234e5 would lose what was typed.
    misread = isinstance(value, float) and ("number" not in field.types or as_json(value) != text.strip())
    return text if (misread or field.complaint(value)) and not field.complaint(text) else value
