"""The values of an answer, as text with no markup, for a card or a modal."""

from bisect import bisect_right
from typing import Any

from hitl_slack.params import is_secret
from hitl_slack_bot.core.diff import Change, changes
from hitl_slack_bot.core.form import json_text
from hitl_slack_bot.core.form.fields import Field, Kind, fields_of
from hitl_slack_bot.core.form.values import MAX_DEPTH, as_json, parts, printable
from hitl_slack_bot.core.question import Answer, Param, Question
from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack.blocks import INPUT_TEXT, OPTION_TEXT, Block, size, span
from hitl_slack_bot.slack.diff import diff_quote, in_context
from hitl_slack_bot.slack.options import spans

_INLINE = 100
_SHORTEST_CUT = 40
_MOST_ROWS = 200

Shown = str | list[Change]


def answer_blocks(
    question: Question, answer: Answer, *, max_size: int, max_blocks: int, in_modal: bool = False
) -> tuple[list[Block], bool]:
    """The values given, and whether any was cut. Long values are cut first, and then the last rows are left out."""
    rows, elided = _rows(question, answer, max_size)
    if not rows or max_blocks < 1:
        return [], bool(rows)
    kept = rows[:_MOST_ROWS]
    longest = max(len(text) if isinstance(text, str) else sum(len(each.text) for each in text) for _, text in kept)

    def draw(count: int, length: int) -> list[Block]:
        labelled = [(label if in_modal else shorten(label, OPTION_TEXT), text) for label, text in kept[:count]]
        return [{"type": "rich_text", "elements": [part for row in labelled for part in _row(*row, length)]}]

    if longest <= max_size and size(whole := draw(len(kept), longest)) <= max_size:
        return whole, elided or len(kept) < len(rows)
    count = bisect_right(range(1, len(kept) + 1), max_size, key=lambda count: size(draw(count, _SHORTEST_CUT)))
    if not count:
        return [], True
    lengths = range(_SHORTEST_CUT + 1, min(longest, max_size))
    length = _SHORTEST_CUT + bisect_right(lengths, max_size, key=lambda length: size(draw(count, length)))
    return draw(count, length), True


def _rows(question: Question, answer: Answer, max_size: int) -> tuple[list[tuple[str, Shown]], bool]:
    """Also gives whether a diff leaves out unchanged text that the card does not show elsewhere."""
    fields = {field.param.key: field for field in fields_of(question)}
    fields |= {key: Field(Param.model_construct(key=key)) for key in answer.values if key not in fields}
    rows: list[tuple[str, Shown]] = []
    elided = False
    for key, field in fields.items():
        if key not in answer.values or field.kind is Kind.HIDDEN or is_secret(field.param.rules):
            continue
        label, value, is_output = printable(field.label), answer.values[key], field.param.role == "output"
        if field.param.role == "reason" and not value:
            continue
        if is_output and value == field.default:
            rows.append((label, "not edited"))
        elif edit := _edit(field, value):
            is_whole = not is_output and len(value) < max_size // 2
            rows.append((f"{label}, edited", edit if is_whole else in_context(edit)))
            elided |= not (is_whole or is_output)
        else:
            rows.append((label, printable(_text(field, value))))
    return rows, elided


def _edit(field: Field, value: Any) -> list[Change]:
    """What a person changed in a model's output or a long text. Empty for any other value."""
    default = field.default
    if field.kind is Kind.CHOICE or not (isinstance(default, str) and isinstance(value, str)) or value == default:
        return []
    if field.param.role != "output" and len(default) <= INPUT_TEXT:
        return []
    return changes(json_text.indented(default), json_text.indented(value))


def _text(field: Field, value: Any) -> str:
    if any(depth > MAX_DEPTH for _, depth in parts(value)):
        return "(nested too deeply to show here)"
    if isinstance(value, list) and field.kind in (Kind.CHOICES, Kind.LINES):
        names = [field.name_of(item) for item in value]
        return ("\n" if any("," in name for name in names) else ", ").join(names) or "(none)"
    if isinstance(value, str) and value.strip() and field.kind is not Kind.CHOICE:
        return value
    if isinstance(value, dict | list) and len(as_json(value)) > _INLINE:
        return as_json(value, indent=2)
    return field.name_of(value)


def _row(label: str, text: Shown, length: int) -> list[Block]:
    heading = span(f"{label}: ", bold=True)
    if not isinstance(text, str):
        return [{"type": "rich_text_section", "elements": [heading]}, diff_quote(text, length)]
    shown = spans(text if len(text) <= length else f"{text[: length - 1]}…")
    if len(text) <= _INLINE and text.splitlines() == [text]:
        return [{"type": "rich_text_section", "elements": [heading, *shown]}]
    # A value of several lines goes in a quote, so that its lines cannot pass for other rows.
    return [{"type": "rich_text_section", "elements": [heading]}, {"type": "rich_text_quote", "elements": shown}]
