"""Slack's client for one person: it sends what they do to the app, and acts on the acknowledgement."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from . import forms, manifest, payloads
from .api import chat, views
from .api.arguments import refuse_if
from .forms import Refused
from .model import Message, SlackError, View
from .validation import visible_text
from .validation.checks import Json, list_of, shape, string
from .validation.elements import MENU, OPTION, options_of
from .workspace import Workspace

# Takes an envelope's type (interactive, slash_commands or events_api) and payload; gives the acknowledgement's payload.
Deliver = Callable[[str, Json], Awaitable[Json | None]]

ACK_SECONDS = 3
_suggestions = shape({}, {**MENU, "options": list_of(OPTION, 100, least=0)})


class NotAcknowledged(Exception):
    """The app's acknowledgement was missing, late or unusable. Slack shows the person a warning and does not retry."""


@dataclass(frozen=True)
class Outcome:
    ack: Json
    latency: float
    confirm: str | None = None
    errors: dict[str, str] = field(default_factory=dict)


class Client:
    def __init__(self, workspace: Workspace, person_id: str, deliver: Deliver) -> None:
        self.workspace = workspace
        self.id = person_id
        self.person = workspace.people[person_id]
        self._deliver = deliver

    @property
    def modal(self) -> View | None:
        stack = self.workspace.modals[self.id]
        return stack[-1] if stack else None

    @property
    def home(self) -> View | None:
        return self.workspace.homes.get(self.id)

    def can_see(self, source: Message | View) -> bool:
        if isinstance(source, View):
            return source.owner == self.id
        return source.only_for in (None, self.id) and self.workspace.channels[source.channel].is_visible_to(self.person)

    async def act(self, source: Message | View, block: Json, element: Json, value: Any = None) -> Outcome:
        """Use an element, and accept its confirm dialog if it has one."""
        if not self.can_see(source):
            raise Refused(f"{self.person.name} cannot see this.")
        if source.app is not self.workspace.app:
            raise NotAcknowledged("The click went to the other app, which posted this message.")
        if isinstance(source, View) and element["action_id"] in source.values.get(block["block_id"], {}):
            self.enter(source, block, element, value)
        payload = payloads.block_actions(self.workspace, self.person, source, block, element, value)
        outcome = await self._send("interactive", payload)
        return replace(outcome, confirm=visible_text(element.get("confirm")) or None)

    def enter(self, view: View, block: Json, element: Json, value: Any) -> None:
        view.values[block["block_id"]][element["action_id"]] = forms.state_of(element, value)

    async def suggestions(self, source: Message | View, block: Json, element: Json, typed: str) -> list[Json]:
        if len(typed) < element.get("min_query_length", 3):
            return []
        payload = payloads.block_suggestion(self.workspace, self.person, source, block, element, typed)
        menu = (await self._send("interactive", payload)).ack
        with self._using_acknowledgement():
            refuse_if(list(_suggestions(menu, "")), "invalid_options")
        return options_of(menu)

    async def send_form(self) -> Outcome:
        view = self._open_modal()
        if "submit" not in view.definition:
            raise Refused("This modal has no submit button.")
        labels = {block["block_id"]: forms.label_of(block) for block in view.inputs}
        objections = {block["block_id"]: forms.objection_to(block, view.value_of(block)) for block in view.inputs}
        view.errors = {block_id: objection for block_id, objection in objections.items() if objection}
        if view.errors:
            self.workspace.changed()
            raise Refused(" ".join(f"{labels[id]}: {objection}" for id, objection in view.errors.items()), view.errors)
        outcome = await self._send("interactive", payloads.view_submission(self.workspace, self.person, view))
        with self._using_acknowledgement():
            self._follow(outcome.ack, view)
        return replace(outcome, errors={labels[id]: error for id, error in view.errors.items()})

    async def close_modal(self, *, everything: bool = False) -> None:
        """Press the modal's close button, or with `everything` the cross that closes the whole stack."""
        view, stack = self._open_modal(), self.workspace.modals[self.id]
        cleared = everything or view.definition.get("clear_on_close", False)
        closed = stack[0] if cleared else view
        del stack[stack.index(closed) :]
        self.workspace.changed()
        if closed.definition.get("notify_on_close"):
            await self._send("interactive", payloads.view_closed(self.workspace, self.person, closed, cleared=cleared))

    async def command(self, line: str, channel: str | None = None) -> Outcome:
        """Type a slash command, by default in the first channel that this person is in."""
        command, _, text = line.strip().partition(" ")
        if command not in manifest.COMMANDS or "commands" not in self.workspace.app.scopes:
            raise Refused(f"{command} is not a valid command.")
        joined = (each for each in self.workspace.channels.values() if self.id in each.members)
        where = self.workspace.channel(channel) if channel else next(joined, None)
        if where is None or not where.is_visible_to(self.person):
            raise Refused(f"{self.person.name} is not in that channel.")
        payload = payloads.slash_command(self.workspace, self.person, where, command, text)
        outcome = await self._send("slash_commands", payload)
        if outcome.ack.get("text") or outcome.ack.get("blocks"):
            with self._using_acknowledgement():
                chat.reply_to(self.workspace, self.id, where, outcome.ack)
        return outcome

    async def visit_app(self, tab: str = "home") -> Outcome:
        return await self._send("events_api", payloads.app_home_opened(self.workspace, self.person, tab))

    def _open_modal(self) -> View:
        if self.modal is None:
            raise Refused(f"{self.person.name} has no modal open.")
        return self.modal

    async def _send(self, kind: str, payload: Json) -> Outcome:
        if self.person.deactivated:
            raise Refused(f"{self.person.name} is deactivated.")
        late = f"The app did not acknowledge within {ACK_SECONDS} seconds."
        sent = self.workspace.now()
        try:
            async with asyncio.timeout(ACK_SECONDS):
                ack = await self._deliver(kind, payload)
        except TimeoutError:
            raise NotAcknowledged(late) from None
        self.workspace.ack_latencies.append(latency := self.workspace.now() - sent)
        if latency > ACK_SECONDS:
            raise NotAcknowledged(late)
        return Outcome(ack or {}, latency)

    @contextmanager
    def _using_acknowledgement(self) -> Iterator[None]:
        try:
            yield
        except SlackError as error:
            raise NotAcknowledged(f"Slack cannot use the app's acknowledgement: {error.body}") from None
        finally:
            self.workspace.changed()

    def _follow(self, ack: Json, view: View) -> None:
        stack = self.workspace.modals[self.id]
        if view not in stack:
            return
        match ack.get("response_action"):
            case None if not ack:
                stack.remove(view)
            case "clear":
                stack.clear()
            case "update":
                self.workspace.redraw(view, views.definition_in(ack, "modal"))
            case "push":
                views.push_onto(self.workspace, self.id, views.definition_in(ack, "modal"))
            case "errors" if ack.get("errors"):
                inputs = dict.fromkeys((block["block_id"] for block in view.inputs), string())
                refuse_if(list(shape({}, inputs)(ack["errors"], "/errors")), "errors_must_name_input_blocks")
                view.errors = ack["errors"]
            case _:
                raise SlackError("invalid_response_action")
