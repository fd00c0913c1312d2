"""Slack's input for each kind of field: how it is drawn, and how its entry is read back."""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from hitl_slack.params import MAX_FIELDS
from hitl_slack_bot.core.form.fields import Field, Kind, fields_of, is_asked
from hitl_slack_bot.core.form.splitting import split_text
from hitl_slack_bot.core.form.typed import Unreadable, as_typed, from_text, tidy, to_text
from hitl_slack_bot.core.form.values import identity
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.slack.blocks import INPUT_PART, INPUT_TEXT, SELECT_OPTIONS, Block, plain
from hitl_slack_bot.slack.form.menus import ACTION, Menu
from hitl_slack_bot.slack.options import distinct

Entry = dict[str, Any]

NEEDS_VALUE = "This field needs a value."
FIELD_BLOCKS = 2 * MAX_FIELDS
"""How many of a modal's blocks the fields share."""
# A heading, an input and a description.
_BLOCKS_OF_A_FIELD = 3
_ONE_LINE = 80
# Slack's number input runs in JavaScript, which rounds beyond this.
_EXACT_IN_BROWSER = 2**53


class Input(ABC):
    def __init__(self, field: Field) -> None:
        self.field = field

    @abstractmethod
    def element(self, *, optional: bool) -> Block: ...

    @abstractmethod
    def is_blank(self, entry: Entry) -> bool: ...

    @abstractmethod
    def is_untouched(self, entry: Entry) -> bool: ...

    @abstractmethod
    def parse(self, entry: Entry) -> Any:
        """The value of an entry that is neither blank nor untouched."""

    @property
    def read_only(self) -> bool:
        """Whether the default is too large for the input. It is then shown and sent whole, not cut to fit."""
        return False

    @property
    def hides_part_of_default(self) -> bool:
        return False

    def entry(self, state: dict[str, Any], block_id: str) -> Entry:
        return entry_in(state, block_id)

    def read(self, entry: Entry) -> Any:
        """Gives a value that the field's rules accept, or raises `Unreadable`."""
        field, blank = self.field, self.is_blank(entry)
        if self.read_only or (self.is_untouched(entry) and field.default_fits):
            return field.default
        for value in self._blank_values() if blank and field.default_fits else ():
            if not field.complaint(value):
                return value
        if blank:
            raise Unreadable(NEEDS_VALUE)
        value = self.parse(entry)
        if complaint := field.complaint(value):
            raise Unreadable(complaint)
        return value

    @property
    def may_be_blank(self) -> bool:
        try:
            self.read({})
        except Unreadable:
            return False
        return True

    def _blank_values(self) -> list[Any]:
        field = self.field
        empty: dict[Kind, list[Any]] = {
            Kind.TEXT: [""],
            Kind.MIXED: [""],
            Kind.SWITCH: [False],
            Kind.LINES: [[]],
            Kind.CHOICES: [[]],
            Kind.JSON: [[]] if isinstance(field.default, list) else [{}, []],
        }
        return ([None] if field.nullable else []) + empty.get(field.kind, [])


class Text(Input):
    @cached_property
    def whole(self) -> str:
        return to_text(self.field, INPUT_TEXT)

    @property
    def shown(self) -> str:
        return self.whole if len(self.whole) <= INPUT_TEXT and self.whole.strip() else ""

    @property
    def read_only(self) -> bool:
        return len(self.whole) > INPUT_TEXT and self.field.default_fits

    @property
    def multiline(self) -> bool:
        asked = self.field.kind in (Kind.LINES, Kind.JSON, Kind.JSON_TEXT) or self.field.text("format") == "multiline"
        return asked or len(self.whole) > _ONE_LINE or "\n" in self.whole or "\r" in self.whole

    def element(self, *, optional: bool) -> Block:
        return {"type": "plain_text_input", "multiline": self.multiline} | _given(initial_value=self.shown)

    def is_blank(self, entry: Entry) -> bool:
        return not tidy(entry.get("value") or "")

    def is_untouched(self, entry: Entry) -> bool:
        return tidy(entry.get("value") or "") == tidy(self.shown)

    def parse(self, entry: Entry) -> Any:
        return from_text(self.field, as_typed(entry["value"]), multiline=self.multiline)


class LongText(Text):
    """A text in several boxes. Clients trim a box, so the white space around each part is kept out of it."""

    def __init__(self, field: Field, parts: list[str]) -> None:
        super().__init__(field)
        self.parts = parts

    @property
    def read_only(self) -> bool:
        return False

    def boxes(self, block_id: str) -> dict[str, Block]:
        box = {"type": "plain_text_input", "multiline": True}
        return {
            f"{block_id}:{place}" if place else block_id: box | _given(initial_value=part.strip())
            for place, part in enumerate(self.parts)
        }

    def entry(self, state: dict[str, Any], block_id: str) -> Entry:
        entered = [entry_in(state, box).get("value") or "" for box in self.boxes(block_id)]
        return {"value": "".join(map(self._part, self.parts, entered))}

    def is_untouched(self, entry: Entry) -> bool:
        return entry.get("value") == self.whole

    def parse(self, entry: Entry) -> Any:
        return from_text(self.field, entry["value"], multiline=True)

    @staticmethod
    def _part(part: str, entered: str) -> str:
        if tidy(entered) == tidy(part):
            return part
        if not (typed := as_typed(entered).strip()):
            return ""
        start = len(part) - len(part.lstrip())
        return part[:start] + typed + part[start + len(part.strip()) :]


class Number(Text):
    @property
    def shown(self) -> str:
        if not self.field.default_fits or type(self.field.default) not in (int, float):
            return ""
        return str(int(self.field.default)) if self.field.kind is Kind.INTEGER else self.whole

    def element(self, *, optional: bool) -> Block:
        if self.shown and abs(self.field.default) >= _EXACT_IN_BROWSER:
            return super().element(optional=optional)
        decimals = self.field.kind is Kind.NUMBER
        low, high = self._bound("minimum"), self._bound("maximum")
        if not decimals:
            low, high = low and math.ceil(low), high and math.floor(high)
        if low is not None and high is not None and low > high:
            low = high = None
        return {"type": "number_input", "is_decimal_allowed": decimals} | _given(
            initial_value=self.shown, min_value=_digits(low), max_value=_digits(high)
        )

    def is_untouched(self, entry: Entry) -> bool:
        if super().is_untouched(entry):
            return True
        if self.shown and not self.is_blank(entry):
            # A client may write 2.0 as 2.
            with suppress(Unreadable):
                return bool(self.parse(entry) == self.field.default)
        return False

    def _bound(self, keyword: str) -> float | None:
        bound: Any = self.field.rules.get(keyword)
        return (bound or 0) if type(bound) in (int, float) and abs(bound) < _EXACT_IN_BROWSER else None


class Picker(Input):
    """A date, a time or both. Slack's pickers know no seconds and no offset."""

    slack_type: str
    suffix: str

    @abstractmethod
    def show(self, default: str) -> Any: ...

    @cached_property
    def shown(self) -> Any:
        with suppress(ValueError, OverflowError):
            if isinstance(self.field.default, str) and self.field.default_fits:
                return self.show(self.field.default)
        return None

    @property
    def hides_part_of_default(self) -> bool:
        if not self.field.default or not self.field.default_fits:
            return False
        return self.shown is None or self.parse({f"selected_{self.suffix}": self.shown}) != self.field.default

    def picked(self, entry: Entry) -> Any:
        return entry.get(f"selected_{self.suffix}")

    def element(self, *, optional: bool) -> Block:
        return {"type": self.slack_type} | _given(**{f"initial_{self.suffix}": self.shown})

    def is_blank(self, entry: Entry) -> bool:
        return self.picked(entry) in (None, "")

    def is_untouched(self, entry: Entry) -> bool:
        return self.shown is None if self.is_blank(entry) else self.picked(entry) == self.shown


class Date(Picker):
    slack_type, suffix = "datepicker", "date"

    def show(self, default: str) -> str:
        return date.fromisoformat(default).isoformat()

    def parse(self, entry: Entry) -> Any:
        return self.picked(entry)


class Time(Picker):
    slack_type, suffix = "timepicker", "time"

    def show(self, default: str) -> str:
        hour, minute, _ = default.split(":")
        return f"{int(hour):02}:{int(minute):02}"

    def parse(self, entry: Entry) -> str:
        return f"{self.picked(entry)}:00"


class DateTime(Picker):
    slack_type, suffix = "datetimepicker", "date_time"

    def show(self, default: str) -> int | None:
        moment = datetime.fromisoformat(default)
        seconds = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) // 60 * 60
        # Slack takes ten digits only: 2001 to 2286.
        return seconds if 10**9 <= seconds < 10**10 else None

    def parse(self, entry: Entry) -> str:
        try:
            return datetime.fromtimestamp(self.picked(entry), UTC).isoformat()
        except (ValueError, OverflowError, OSError, TypeError):
            raise Unreadable("Pick a date between the years 1 and 9999.") from None


class Switch(Input):
    def element(self, *, optional: bool) -> Block:
        yes = [{"text": plain("Yes"), "value": "yes"}]
        return {"type": "checkboxes", "options": yes} | _given(initial_options=yes if self.field.default else None)

    def is_blank(self, entry: Entry) -> bool:
        return not entry.get("selected_options")

    def is_untouched(self, entry: Entry) -> bool:
        return self.is_blank(entry) != bool(self.field.default)

    def parse(self, entry: Entry) -> bool:
        return True


class Select(Input):
    @cached_property
    def menu(self) -> Menu:
        field = self.field
        multiple = field.kind is Kind.CHOICES
        names = {index: field.name_of(choice) for index, choice in enumerate(field.choices)}
        places = {identity(choice): index for index, choice in enumerate(field.choices)}
        defaults = field.default if multiple and isinstance(field.default, list) else [field.default]
        preset = [places[key] for key in dict.fromkeys(map(identity, defaults)) if key in places]
        return Menu(names, distinct(names), preset if field.default_fits else [], multiple)

    @property
    def read_only(self) -> bool:
        return len(self.menu.preset) > SELECT_OPTIONS

    def element(self, *, optional: bool) -> Block:
        return self.menu.element(clearable=optional)

    def is_blank(self, entry: Entry) -> bool:
        return self.menu.picked(entry) == []

    def is_untouched(self, entry: Entry) -> bool:
        picked = self.menu.picked(entry)
        return picked is not None and set(picked) == set(self.menu.preset)

    def parse(self, entry: Entry) -> Any:
        if (picked := self.menu.picked(entry)) is None:
            raise Unreadable("Choose from the list.")
        values = [self.field.choices[index] for index in picked]
        return values if self.menu.multiple else values[0]


_INPUTS: dict[Kind, type[Input]] = {
    Kind.SWITCH: Switch,
    Kind.CHOICE: Select,
    Kind.CHOICES: Select,
    Kind.INTEGER: Number,
    Kind.NUMBER: Number,
    Kind.DATE: Date,
    Kind.TIME: Time,
    Kind.DATE_TIME: DateTime,
}


def inputs_of(question: Question, options: tuple[str, ...] = ()) -> dict[str, Input]:
    """The inputs by block id. An id holds the param's position, because its key may be too long for Slack."""
    inputs = {
        f"field:{index}": _INPUTS.get(field.kind, Text)(field)
        for index, field in enumerate(fields_of(question))
        if is_asked(field, rejecting=question.is_rejected_by(options))
    }
    spare = FIELD_BLOCKS - len(inputs) * min(_BLOCKS_OF_A_FIELD, FIELD_BLOCKS // max(len(inputs), 1))
    for block_id, each in inputs.items():
        if isinstance(each, Text) and each.read_only:
            splits = (split_text(each.whole, usual=usual, most=INPUT_TEXT) for usual in (INPUT_PART, INPUT_TEXT))
            if parts := next((parts for parts in splits if len(parts) - 1 <= spare), None):
                inputs[block_id] = LongText(each.field, parts)
                spare -= len(parts) - 1
    return inputs


def entry_in(state: dict[str, Any], block_id: str) -> Entry:
    return (state.get(block_id) or {}).get(ACTION) or {}


def _given(**properties: Any) -> Block:
    return {name: value for name, value in properties.items() if value}


def _digits(number: float | None) -> str | None:
    return None if number is None else format(Decimal(repr(number)), "f")
