"""Picking from a list, for a request's options and a field's choices alike."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from hitl_slack_bot.core.question import Question
from hitl_slack_bot.slack import options
from hitl_slack_bot.slack.blocks import CHECKBOX_OPTIONS, OPTION_TEXT, SELECT_OPTIONS, Block, plain

CHOICE_BLOCK = "choice"
ACTION = "value"


@dataclass(frozen=True)
class Menu:
    names: dict[int, str]
    labels: dict[int, str]
    preset: list[int]
    multiple: bool

    def element(self, *, clearable: bool = False) -> Block:
        """Radio buttons cannot be unset, so a single choice that may be left empty is a select."""
        if len(self.names) > SELECT_OPTIONS:
            element = {"type": "external_select", "min_query_length": 0, "placeholder": plain("Type to search")}
        else:
            element = {"type": "static_select", "options": [self._option(index) for index in self.names]}
        if len(self.names) <= CHECKBOX_OPTIONS and (self.multiple or not clearable):
            element["type"] = "checkboxes" if self.multiple else "radio_buttons"
        elif self.multiple:
            element["type"] = f"multi_{element['type']}"
        if preset := [self._option(index) for index in self.preset]:
            element |= {"initial_options": preset} if self.multiple else {"initial_option": preset[0]}
        return element

    def picked(self, entry: dict[str, Any]) -> list[int] | None:
        """The indexes picked, or None if one of them is not on offer."""
        picks = entry.get("selected_options") or [entry.get("selected_option")]
        known = {str(index): index for index in self.names}
        values = dict.fromkeys(pick.get("value") for pick in picks if pick)
        return [known[value] for value in values] if values.keys() <= known.keys() else None

    def search(self, query: str) -> list[Block]:
        """Names with every word of the query. An exact match comes first, so the limit never hides it."""
        query = query.strip()
        words = query.casefold().split()
        folded = {index: name.casefold() for index, name in self.names.items()}
        found = [index for index, name in folded.items() if all(word in name for word in words)]
        found.sort(key=lambda index: (self.names[index] != query, folded[index] != query.casefold()))
        return [self._option(index) for index in found[:SELECT_OPTIONS]]

    def legend(self) -> list[Block]:
        return options.written_out(self.names, self.labels)

    def _option(self, index: int) -> Block:
        return {"text": plain(self.labels[index], OPTION_TEXT), "value": str(index)}


def option_menu(question: Question, withheld: Collection[str]) -> Menu:
    names = options.names(question, withheld)
    defaults = set(question.defaults)
    preset = [index for index in names if question.options[index] in defaults]
    return Menu(names, options.labels(question), preset if len(preset) <= SELECT_OPTIONS else [], question.multiple)
