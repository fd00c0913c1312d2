"""Which kind of field each param is. Copes with any schema, valid or not."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from hitl_slack_bot.core.form.complaints import UNCHECKABLE, complaint
from hitl_slack_bot.core.form.json_text import MEDIA_TYPE
from hitl_slack_bot.core.form.values import as_json, identity, one_line
from hitl_slack_bot.core.question import Param, Question


class Kind(Enum):
    HIDDEN = auto()
    SWITCH = auto()
    CHOICE = auto()
    CHOICES = auto()
    LINES = auto()
    JSON = auto()
    JSON_TEXT = auto()
    """A string that holds JSON."""
    INTEGER = auto()
    NUMBER = auto()
    DATE = auto()
    TIME = auto()
    DATE_TIME = auto()
    TEXT = auto()
    MIXED = auto()
    """Text, or JSON where the schema allows another type as well."""


_TYPE_OF = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
# These keywords could forbid false, and an unticked checkbox always sends false.
_COMBINERS = ("not", "allOf", "anyOf", "oneOf", "if", "$ref")
_PICKERS = {"date": Kind.DATE, "time": Kind.TIME, "date-time": Kind.DATE_TIME}


@dataclass(frozen=True)
class Field:
    param: Param

    @cached_property
    def rules(self) -> dict[str, Any]:
        """The rules that shape the input. `anyOf: [X, null]`, as Pydantic writes it, reads as a nullable X."""
        rules = self.param.rules
        match rules.get("anyOf"):
            case [{"type": str(name)} as inner, {"type": "null"}] | [{"type": "null"}, {"type": str(name)} as inner]:
                return {**inner, "type": [name, "null"], **rules}
        return rules

    def text(self, keyword: str) -> str:
        found = self.rules.get(keyword)
        return found.strip() if isinstance(found, str) else ""

    def listed(self, keyword: str) -> list[Any]:
        found = self.rules.get(keyword)
        return found if isinstance(found, list) else []

    @property
    def label(self) -> str:
        return self.text("title") or one_line(self.param.key)

    @property
    def description(self) -> str:
        return (self.param.description or "").strip() or self.text("description") or self.text("description_md")

    @cached_property
    def types(self) -> set[str]:
        return {str(name) for name in self.listed("type") or [self.text("type")] if name}

    @property
    def nullable(self) -> bool:
        alternatives = [*self.listed("anyOf"), *self.listed("oneOf")]
        return "null" in self.types or None in self.listed("enum") or {"type": "null"} in alternatives

    @cached_property
    def default(self) -> Any:
        """What is sent when nobody touches the field."""
        if "const" in self.param.rules and self.complaint(self.param.default):
            return self.param.rules["const"]
        return self.param.default

    @cached_property
    def default_fits(self) -> bool:
        # A default whose check timed out counts as valid, or one slow check would drop it from the form.
        return self.complaint(self.default) in (None, UNCHECKABLE)

    def complaint(self, value: Any) -> str | None:
        return complaint(self.param.rules, value)

    @cached_property
    def kind(self) -> Kind:
        if "const" in self.param.rules:
            return Kind.HIDDEN
        if self.listed("enum"):
            return Kind.CHOICE
        default = self.param.default
        types = self.types - {"null"} or {_TYPE_OF.get(type(default), "string" if "format" in self.rules else "")}
        match sorted(types):
            case ["boolean"]:
                two_way = isinstance(default, bool) and not self.nullable and self.rules.keys().isdisjoint(_COMBINERS)
                return Kind.SWITCH if two_way else Kind.CHOICE
            case ["integer"]:
                return Kind.INTEGER
            case ["number"] | ["integer", "number"]:
                return Kind.NUMBER
            case ["string"] if self.text("contentMediaType") == MEDIA_TYPE:
                return Kind.JSON_TEXT
            case ["string"]:
                return _PICKERS.get(self.text("format"), Kind.TEXT)
            case ["array"] if self._item_choices:
                return Kind.CHOICES
            case ["array"] if self._holds_lines:
                return Kind.LINES
        return Kind.MIXED if types & {"string", ""} else Kind.JSON

    @cached_property
    def choices(self) -> list[Any]:
        if self.kind is Kind.CHOICES:
            # `examples` only suggest, so a valid default may hold items that they do not list.
            extra = self.default if isinstance(self.default, list) and self.default_fits else []
            values = [*self._item_choices, *extra]
        elif self.kind is Kind.CHOICE:
            values = self.listed("enum") or [True, False, *([None] if self.nullable else [])]
        else:
            values = []
        return list({identity(value): value for value in values}.values())

    def name_of(self, value: Any) -> str:
        """A choice as people see it."""
        names = self.rules.get("values_display")
        key = value if isinstance(value, str) else as_json(value)
        if isinstance(names, dict) and key in names:
            return one_line(names[key])
        return ("Yes" if value else "No") if isinstance(value, bool) else one_line(value)

    @property
    def _item_choices(self) -> list[Any]:
        match self.rules.get("items"):
            case {"enum": [_, *_] as allowed}:
                return list(allowed)
        # JSON Schema's own use of `examples` gives whole lists, which cannot be offered as items.
        return [example for example in self.listed("examples") if not isinstance(example, list)]

    @property
    def _holds_lines(self) -> bool:
        items = self.rules.get("items", {"type": "string"})
        lines = self.param.default if isinstance(self.param.default, list) else []
        return (
            isinstance(items, dict)
            and items.get("type") == "string"
            and "prefixItems" not in self.rules
            and all(isinstance(line, str) and line.strip().splitlines() == [line] for line in lines)
        )


def fields_of(question: Question) -> list[Field]:
    return [Field(param) for param in question.params]


def is_asked(field: Field, *, rejecting: bool) -> bool:
    """Whether a form has an input for it. A reason has none of its own: it shares the box that rules ask for."""
    role = field.param.role
    return field.kind is not Kind.HIDDEN and role != "reason" and not (rejecting and role == "output")


def has_fields(question: Question, options: tuple[str, ...] = ()) -> bool:
    return any(is_asked(field, rejecting=question.is_rejected_by(options)) for field in fields_of(question))
