"""Block Kit's text objects and elements, with Slack's limits. Deliberately shares nothing with the bot."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from .checks import Check, Json, boolean, by_type, holds, integer, list_of, matching, one_of, repeats, shape, string

NUMBER = r"-?([0-9]+(\.[0-9]+)?|\.[0-9]+)"
EMAIL = r"[^@\s]+@[^@\s]+\.[^@\s]+"
TIME = r"([01][0-9]|2[0-3]):[0-5][0-9]"
LONGEST_INPUT = 3000


def is_url(value: Any) -> bool:
    if not isinstance(value, str) or len(value) > 3000 or re.search(r"[\s\x00-\x1f]", value):
        return False
    try:
        parts = urlsplit(value)
    except ValueError:
        return False
    return bool(parts.path) if parts.scheme == "mailto" else parts.scheme in ("http", "https") and bool(parts.hostname)


def is_date(value: Any) -> bool:
    try:
        return bool(date.fromisoformat(value).isoformat() == value)
    except (TypeError, ValueError):
        return False


def plain(longest: int) -> Check:
    return by_type({"plain_text": shape({"text": string(longest)}, {"emoji": boolean})})


def texts(longest: int) -> dict[str, Check]:
    return {
        "plain_text": shape({"text": string(longest)}, {"emoji": boolean}),
        "mrkdwn": shape({"text": string(longest)}, {"verbatim": boolean}),
    }


def options_of(element: Json) -> list[Json]:
    return [option for group in element.get("option_groups", [element]) for option in group.get("options", [])]


def _options_agree(element: Json) -> Iterator[str]:
    if ("options" in element) == ("option_groups" in element):
        yield "must have either options or option_groups"
    listed = options_of(element)
    yield from repeats("option value", (option["value"] for option in listed))
    initial = [element["initial_option"]] if "initial_option" in element else element.get("initial_options", [])
    yield from repeats("initial option", (option["value"] for option in initial))
    for option in initial:
        if option not in listed:
            yield f"initial option {option['value']!r} must exactly match one of the options"


def _numbers_agree(element: Json) -> Iterator[str]:
    given = [element[key] for key in ("min_value", "initial_value", "max_value") if key in element]
    if not element["is_decimal_allowed"] and any("." in number for number in given):
        yield "decimals need is_decimal_allowed"
    if Decimal(element.get("min_value", "-inf")) > Decimal(element.get("max_value", "inf")):
        yield "min_value must not exceed max_value"


def _lengths_agree(element: Json) -> Iterator[str]:
    if element.get("min_length", 0) > element.get("max_length", LONGEST_INPUT):
        yield "min_length must not exceed max_length"


url = holds(is_url, "must be a valid URL of at most 3000 characters")
identifier = string(255)
_number = matching(NUMBER, "a number written in digits, as a string")
_button_style = one_of("primary", "danger")
_confirm = shape(
    {"title": plain(100), "text": by_type(texts(300)), "confirm": plain(30), "deny": plain(30)},
    {"style": _button_style},
)
OPTION = shape({"text": plain(75), "value": string(150)}, {"description": plain(75)})
_marked_option = shape({"text": by_type(texts(75)), "value": string(150)}, {"description": by_type(texts(75))})
_link_option = shape({"text": plain(75), "value": string(150)}, {"description": plain(75), "url": url})
MENU = {
    "options": list_of(OPTION, 100),
    "option_groups": list_of(shape({"label": plain(75), "options": list_of(OPTION, 100)}), 100),
}
_action = {"action_id": identifier, "confirm": _confirm}
_choice = {**_action, "focus_on_load": boolean}
_picker = {**_choice, "placeholder": plain(150)}
_one = {**_picker, "initial_option": OPTION}
_several = {**_picker, "initial_options": list_of(OPTION), "max_selected_items": integer(1, 10_000)}
_search = {"min_query_length": integer(0, LONGEST_INPUT)}
_typed = {
    "action_id": identifier,
    "focus_on_load": boolean,
    "placeholder": plain(150),
    "dispatch_action_config": shape(
        {"trigger_actions_on": list_of(one_of("on_enter_pressed", "on_character_entered"), 2)}
    ),
}

IMAGE = {"image_url": url, "alt_text": string(2000)}
BUTTONS = {
    "button": shape(
        {"text": plain(75)},
        {**_action, "value": string(2000), "url": url, "style": _button_style, "accessibility_label": string(75)},
    ),
    "overflow": shape({"options": list_of(_link_option, 5)}, _action, _options_agree),
}
PICKERS = {
    "static_select": shape({}, {**_one, **MENU}, _options_agree),
    "external_select": shape({}, {**_one, **_search}),
    "radio_buttons": shape(
        {"options": list_of(_marked_option, 10)}, {**_choice, "initial_option": _marked_option}, _options_agree
    ),
    "checkboxes": shape(
        {"options": list_of(_marked_option, 10)},
        {**_choice, "initial_options": list_of(_marked_option)},
        _options_agree,
    ),
    "datepicker": shape({}, {**_picker, "initial_date": holds(is_date, "must be a date as YYYY-MM-DD")}),
    "timepicker": shape({}, {**_picker, "initial_time": matching(TIME, "a time as HH:mm"), "timezone": string(100)}),
}
DATE_TIME = {"datetimepicker": shape({}, {**_choice, "initial_date_time": integer(10**9, 10**10 - 1)})}
MULTI_SELECTS = {
    "multi_static_select": shape({}, {**_several, **MENU}, _options_agree),
    "multi_external_select": shape({}, {**_several, **_search}),
}
TYPED = {
    "plain_text_input": shape(
        {},
        {
            **_typed,
            "initial_value": string(LONGEST_INPUT, may_be_empty=True),
            "multiline": boolean,
            "min_length": integer(0, LONGEST_INPUT),
            "max_length": integer(1, LONGEST_INPUT),
        },
        _lengths_agree,
    ),
    "number_input": shape(
        {"is_decimal_allowed": boolean},
        {**_typed, "initial_value": _number, "min_value": _number, "max_value": _number},
        _numbers_agree,
    ),
    "email_text_input": shape({}, {**_typed, "initial_value": matching(EMAIL, "an e-mail address")}),
    "url_text_input": shape({}, {**_typed, "initial_value": url}),
}
