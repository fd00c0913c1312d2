"""Inputs as Slack's client treats them: their state, and what it will not let a person send."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from .validation.checks import Json
from .validation.elements import EMAIL, LONGEST_INPUT, NUMBER, TIME, TYPED, is_date, is_url

# For each element that holds a value: its key in `state.values`, and the key of its initial value.
_KEYS = {
    **dict.fromkeys(TYPED, ("value", "initial_value")),
    **dict.fromkeys(("static_select", "external_select", "radio_buttons"), ("selected_option", "initial_option")),
    **dict.fromkeys(
        ("multi_static_select", "multi_external_select", "checkboxes"), ("selected_options", "initial_options")
    ),
    "datepicker": ("selected_date", "initial_date"),
    "timepicker": ("selected_time", "initial_time"),
    "datetimepicker": ("selected_date_time", "initial_date_time"),
}


class Refused(Exception):
    """Slack's client would not let a person do this, so nothing reached the app."""

    def __init__(self, reason: str, by_block: dict[str, str] | None = None) -> None:
        super().__init__(reason)
        self.by_block = by_block or {}


def elements_in(blocks: list[Json]) -> Iterator[tuple[Json, Json]]:
    """Each interactive element, after its block."""
    for block in blocks:
        elements = block["elements"] if block["type"] == "actions" else [block.get("element", block.get("accessory"))]
        yield from ((block, element) for element in elements if element and element["type"] != "image")


def label_of(block: Json) -> str:
    return str(block["label"]["text"])


def value_key(element: Json) -> str:
    return "selected_option" if element["type"] == "overflow" else _KEYS[element["type"]][0]


def state_of(element: Json, value: Any) -> Json:
    key = value_key(element)
    return {"type": element["type"], key: value or ([] if key == "selected_options" else None)}


def value_in(state: Json) -> Any:
    return state[value_key(state)]


def initial_values(blocks: list[Json]) -> dict[str, dict[str, Json]]:
    values: dict[str, dict[str, Json]] = {}
    for block, element in elements_in(blocks):
        if element["type"] in _KEYS:
            initial = element.get(_KEYS[element["type"]][1])
            values.setdefault(block["block_id"], {})[element["action_id"]] = state_of(element, initial)
    return values


def shown(value: Any) -> Any:
    if isinstance(value, list):
        return [shown(option) for option in value]
    return value["text"]["text"] if isinstance(value, dict) else value


def objection_to(block: Json, value: Any) -> str | None:
    """What the client shows under this input instead of submitting the form."""
    element = block["element"]
    if not value:
        return None if block.get("optional") else "Please complete this required field."
    match element["type"]:
        case "plain_text_input" if len(value) > (most := element.get("max_length", LONGEST_INPUT)):
            return f"Enter at most {most} characters."
        case "plain_text_input" if len(value) < element.get("min_length", 0):
            return f"Enter at least {element['min_length']} characters."
        case "plain_text_input" if "\n" in value and not element.get("multiline"):
            return "Enter one line."
        case "number_input":
            return _objection_to_number(element, value)
        case "email_text_input" if not re.fullmatch(EMAIL, value):
            return "Enter an e-mail address."
        case "url_text_input" if not is_url(value):
            return "Enter a URL."
        case "datepicker" if not is_date(value):
            return "Pick a date."
        case "timepicker" if not re.fullmatch(TIME, value):
            return "Pick a time."
        case "datetimepicker" if type(value) is not int:
            return "Pick a date and a time."
        case _ if "max_selected_items" in element and len(value) > element["max_selected_items"]:
            return f"Select at most {element['max_selected_items']}."
    return None


def _objection_to_number(element: Json, value: str) -> str | None:
    if not re.fullmatch(NUMBER, value):
        return "Enter a number."
    if "." in value and not element["is_decimal_allowed"]:
        return "Enter a whole number."
    if Decimal(value) < Decimal(element.get("min_value", "-inf")):
        return f"Enter a number no less than {element['min_value']}."
    if Decimal(value) > Decimal(element.get("max_value", "inf")):
        return f"Enter a number no greater than {element['max_value']}."
    return None
