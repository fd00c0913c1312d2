"""Reading a submitted form. It needs only the question, so any replica can do it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from hitl_slack_bot.core.form.fields import fields_of
from hitl_slack_bot.core.form.typed import Unreadable
from hitl_slack_bot.core.question import Answer, Question
from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack.form.inputs import entry_in, inputs_of
from hitl_slack_bot.slack.form.menus import CHOICE_BLOCK, option_menu

_ERROR_TEXT = 300


@dataclass(frozen=True)
class FormErrors:
    by_block: dict[str, str]


def read_form(
    question: Question, *, chosen: int | None, withheld: Collection[str] = (), state: dict[str, Any]
) -> Answer | FormErrors:
    """`state` is the submitted view's `state.values`."""
    picked = _picked(question, withheld, state) if chosen is None else [chosen]
    options = tuple(question.options[index] for index in picked)
    errors = {} if options else {CHOICE_BLOCK: "Choose from the options on offer."}
    values = {field.param.key: field.default for field in fields_of(question)}
    complete = True
    for block_id, each in inputs_of(question, () if chosen is None else options).items():
        entry = each.entry(state, block_id)
        try:
            values[each.field.param.key] = each.read(entry)
        except Unreadable as refusal:
            if question.is_rejected_by(options) and (each.is_blank(entry) or each.is_untouched(entry)):
                complete = complete and each.field.default_fits
            else:
                errors[block_id] = shorten(str(refusal), _ERROR_TEXT)
    if errors:
        return FormErrors(errors)
    # Airflow takes all of the values or none, so an incomplete rejection sends none. The form warns of that.
    return Answer(options=options, values=values if complete else {})


def _picked(question: Question, withheld: Collection[str], state: dict[str, Any]) -> list[int]:
    menu = option_menu(question, withheld)
    # If the form had a menu, use what was picked there, even if by now a different option is the only one left.
    if len(menu.names) == 1 and CHOICE_BLOCK not in state:
        return list(menu.names)
    return sorted(menu.picked(entry_in(state, CHOICE_BLOCK)) or [])
