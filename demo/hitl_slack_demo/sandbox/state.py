"""Everything that a workspace holds, and the changes that its people and admins can make."""

import asyncio
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from . import forms, manifest
from .model import App, Channel, Group, Message, Notification, Person, ResponseUrl, Trigger, View
from .validation import pings_in
from .validation.checks import Json

T = TypeVar("T")


class State:
    app_token = "xapp-sandbox"
    signing_secret = "sandbox-signing-secret"

    def __init__(self, now: Callable[[], float], scopes: Iterable[str]) -> None:
        self.now = now
        self.base_url = "http://sandbox.invalid"
        self.app = App("A0AIRFLOW", "B0AIRFLOW", "U0AIRFLOW", "xoxb-sandbox", set(scopes))
        self.other_app = App("A0OTHERAPP", "B0OTHERAPP", "U0OTHERAPP", "xoxb-sandbox-other", set(manifest.SCOPES))
        self.people: dict[str, Person] = {}
        self.groups: dict[str, Group] = {}
        self.channels: dict[str, Channel] = {}
        self.ephemerals: defaultdict[str, list[Message]] = defaultdict(list)
        self.modals: defaultdict[str, list[View]] = defaultdict(list)
        self.homes: dict[str, View] = {}
        self.triggers: dict[str, Trigger] = {}
        self.response_urls: dict[str, ResponseUrl] = {}
        self.socket_tickets: set[str] = set()
        self.notifications: list[Notification] = []
        self.version = 0
        self._waiters: set[asyncio.Event] = set()
        self._serials = itertools.count(1)
        self._last_microsecond = 0
        self.add_person(Person(self.app.user_id, manifest.BOT_NAME, bot=True))
        self.add_person(Person(self.other_app.user_id, "Other app", bot=True))

    def changed(self) -> None:
        self.version += 1
        for waiter in self._waiters:
            waiter.set()

    async def until(self, condition: Callable[[], T | None], timeout: float = 10) -> T:
        """Waits for the condition's first true value, trying it whenever something happens in the workspace."""
        waiter = asyncio.Event()
        self._waiters.add(waiter)
        try:
            async with asyncio.timeout(timeout):
                while not (result := condition()):
                    await waiter.wait()
                    waiter.clear()
                return result
        finally:
            self._waiters.remove(waiter)

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._serials):08d}"

    def new_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, int(self.now() * 1e6))
        return "{:010d}.{:06d}".format(*divmod(self._last_microsecond, 10**6))

    def add_person(self, person: Person) -> Person:
        self.people[person.id] = person
        self.changed()
        return person

    def deactivate(self, person_id: str) -> None:
        self.people[person_id].deactivated = True
        self.changed()

    def set_group(self, handle: str, members: Iterable[str], *, id: str | None = None) -> Group:
        """Create a user group, or replace its members."""
        handle = handle.removeprefix("@")
        group = self.groups.setdefault(handle, Group(id or self.new_id("S"), handle))
        group.members = set(members)
        self.changed()
        return group

    def add_channel(
        self, name: str, members: Iterable[str] | None = None, *, private: bool = False, id: str | None = None
    ) -> Channel:
        """By default everyone is a member, the apps included."""
        joined = set(self.people if members is None else members)
        channel = Channel(id or self.new_id("C"), name.removeprefix("#"), joined, private)
        self.channels[channel.id] = channel
        self.changed()
        return channel

    def channel(self, name_or_id: str) -> Channel:
        named = (each for each in self.channels.values() if each.name == name_or_id.removeprefix("#"))
        if found := self.channels.get(name_or_id) or next(named, None):
            return found
        raise KeyError(name_or_id)

    def direct_channel(self, person_id: str, app: App | None = None) -> Channel:
        bot = (app or self.app).user_id
        id = f"D{bot[1:]}{person_id[1:]}"
        return self.channels.setdefault(id, Channel(id, id, {person_id, bot}, private=True, direct_with=person_id))

    def messages(self, channel: str) -> list[Message]:
        return self.channel(channel).messages

    def archive(self, channel: str, *, archived: bool = True) -> None:
        self.channel(channel).archived = archived
        self.changed()

    def rename(self, channel: str, name: str) -> None:
        self.channel(channel).name = name.removeprefix("#")
        self.changed()

    def invite_bot(self, channel: str) -> None:
        self.channel(channel).members.add(self.app.user_id)
        self.changed()

    def remove_bot(self, channel: str) -> None:
        self.channel(channel).members.remove(self.app.user_id)
        self.changed()

    def add_message(self, message: Message) -> None:
        if message.only_for:
            self.ephemerals[message.only_for].append(message)
            return
        channel = self.channels[message.channel]
        channel.by_ts[message.ts] = message
        if message.thread_ts:
            channel.by_ts[message.thread_ts].replies.append(message)

    def notify(self, message: Message, payload: Json) -> None:
        self.notifications += [Notification(self.now(), who, message) for who in pings_in(payload)]
        if reader := self.channels[message.channel].direct_with:
            self.notifications.append(Notification(self.now(), reader, message, direct=True))

    def current(self, message: Message) -> Message | None:
        """The live message of which this may be a copy, unless it was deleted."""
        if message.only_for:
            return next((each for each in self.ephemerals[message.only_for] if each.ts == message.ts), None)
        return self.channels[message.channel].by_ts.get(message.ts)

    def delete_message(self, message: Message) -> None:
        if (live := self.current(message)) is None:
            raise KeyError(message.ts)
        if live.only_for:
            self.ephemerals[live.only_for].remove(live)
        else:
            by_ts = self.channels[live.channel].by_ts
            del by_ts[live.ts]
            if live.thread_ts in by_ts:
                by_ts[live.thread_ts].replies.remove(live)
        self.changed()

    def with_ids(self, blocks: list[Json]) -> list[Json]:
        """A copy of the blocks, with the ids that Slack makes up for those that have none."""
        copied: list[Json] = json.loads(json.dumps(blocks))
        for block in copied:
            block.setdefault("block_id", self.new_id("b"))
        for _, element in forms.elements_in(copied):
            element.setdefault("action_id", self.new_id("a"))
        return copied

    def new_view(self, owner: str, definition: Json, above: View | None = None) -> View:
        id = self.new_id("V")
        view = View([], id, owner, self.app, above.root_id if above else id, above.id if above else None)
        self.redraw(view, definition)
        return view

    def redraw(self, view: View, definition: Json) -> None:
        """An input whose ids stay the same keeps its value, whatever its new initial value is."""
        view.definition, view.blocks = definition, self.with_ids(definition["blocks"])
        view.hash, view.errors = self.new_ts(), {}
        earlier, view.values = view.values, forms.initial_values(view.blocks)
        for block in view.inputs:
            element = block["element"]
            kept = earlier.get(block["block_id"], {}).get(element["action_id"])
            if kept and kept["type"] == element["type"]:
                view.values[block["block_id"]][element["action_id"]] = kept
