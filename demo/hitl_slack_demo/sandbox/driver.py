"""A person for tests: finds things by what they say, as a reader would."""

from datetime import date, datetime, time
from typing import Any, TypeVar

from . import forms
from .client import Client, Outcome
from .forms import Refused
from .model import Message, View
from .validation.checks import Json
from .validation.elements import options_of

T = TypeVar("T")


class Driver(Client):
    @property
    def private_messages(self) -> list[Message]:
        """Ephemeral and direct messages, oldest first."""
        direct = (each for each in self.workspace.channels.values() if each.direct_with == self.id)
        received = [*self.workspace.ephemerals[self.id], *(each for dm in direct for each in dm.by_ts.values())]
        return sorted(received, key=lambda message: message.ts)

    async def click(self, source: Message | View, label: str, *, nth: int | None = None) -> Outcome:
        """Press a button or pick from an overflow menu. `nth`, from 0, picks among several with one label."""
        controls: list[tuple[str, tuple[Json, Json, Json | None]]] = []
        for block, element in forms.elements_in(source.blocks):
            if element["type"] == "button":
                controls.append((element["text"]["text"], (block, element, None)))
            elif element["type"] == "overflow":
                controls += [(forms.shown(option), (block, element, option)) for option in element["options"]]
        return await self.act(source, *_named(label, controls, "button", nth))

    async def choose(self, source: Message | View, placeholder: str, value: Any) -> Outcome:
        """Use a menu or a picker that stands outside a form."""
        controls = [
            (forms.shown({"text": element["placeholder"]}), (block, element))
            for block, element in forms.elements_in(source.blocks)
            if "placeholder" in element
        ]
        block, element = _named(placeholder, controls, "menu")
        return await self.act(source, block, element, await self._as_entered(source, block, element, value))

    async def fill(self, entries: dict[str, Any]) -> None:
        """Fill the open modal's inputs by label. Options go by their text, and None clears an input."""
        for label, value in entries.items():
            view, block = self._input(label)
            element = block["element"]
            entered = await self._as_entered(view, block, element, value)
            self.enter(view, block, element, entered)
            if block.get("dispatch_action"):
                await self.act(view, block, element, entered)

    async def submit(self, entries: dict[str, Any] | None = None) -> Outcome:
        """Fill and submit the open modal. The app's errors are in the outcome, by label."""
        await self.fill(entries or {})
        return await self.send_form()

    async def search(self, label: str, typed: str) -> list[str]:
        """The options that an external select in the open modal offers for this text."""
        view, block = self._input(label)
        return [forms.shown(option) for option in await self.suggestions(view, block, block["element"], typed)]

    async def wait_for_modal(self, timeout: float = 10) -> View:
        return await self.workspace.until(lambda: self.modal, timeout)

    async def open_home(self, timeout: float = 10) -> View:
        """Open the Home tab, and wait for the app to publish it afresh."""
        earlier = self.home.hash if self.home else None
        await self.visit_app()
        return await self.workspace.until(
            lambda: self.home if self.home and self.home.hash != earlier else None, timeout
        )

    def _input(self, label: str) -> tuple[View, Json]:
        view = self._open_modal()
        return view, _named(label, [(forms.label_of(block), block) for block in view.inputs], "field")

    async def _as_entered(self, source: Message | View, block: Json, element: Json, value: Any) -> Any:
        if value is None:
            if element["type"] == "radio_buttons":
                raise Refused("A radio button cannot be cleared.")
            return None
        match forms.value_key(element), value:
            case "selected_option", _:
                return await self._option(source, block, element, str(value))
            case "selected_options", _:
                texts = value if isinstance(value, list | tuple) else [value]
                return [await self._option(source, block, element, text) for text in dict.fromkeys(map(str, texts))]
            case "selected_date_time", datetime():
                return int(value.timestamp())
            case "selected_date_time", _:
                return value
            case "selected_date", date():
                return f"{value:%Y-%m-%d}"
            case "selected_time", time():
                return f"{value:%H:%M}"
        return str(value)

    async def _option(self, source: Message | View, block: Json, element: Json, text: str) -> Json:
        external = element["type"].endswith("external_select")
        options = await self.suggestions(source, block, element, text) if external else options_of(element)
        return _named(text, [(forms.shown(option), option) for option in options], "option")


def _named(name: str, candidates: list[tuple[str, T]], kind: str, nth: int | None = None) -> T:
    found = [thing for text, thing in candidates if text == name]
    if len(found) > 1 and nth is None:
        raise Refused(f"{len(found)} {kind}s say {name!r}, and a person cannot tell them apart.")
    if len(found) <= (nth or 0):
        raise Refused(f"No such {kind}: {name!r}. There are: {[text for text, _ in candidates]}.")
    return found[nth or 0]
