"""The things in a workspace."""

from dataclasses import dataclass, field, replace
from typing import Any

from . import forms
from .validation import visible_text
from .validation.checks import Json

TEAM_ID = "T0SANDBOX"
TEAM = {"id": TEAM_ID, "domain": "sandbox"}


class SlackError(Exception):
    """An error that becomes a reply with `ok: false`."""

    def __init__(self, error: str, **details: Any) -> None:
        super().__init__(error)
        self.body = {"ok": False, "error": error, **details}


@dataclass
class App:
    id: str
    bot_id: str
    user_id: str
    bot_token: str
    scopes: set[str]

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise SlackError("missing_scope", needed=scope, provided=",".join(sorted(self.scopes)))


@dataclass
class Person:
    id: str
    name: str
    email: str | None = None
    guest: bool = False
    outsider: bool = False
    deactivated: bool = False
    bot: bool = False
    time_zone: str = "UTC"

    @property
    def handle(self) -> str:
        return self.name.lower().replace(" ", ".")

    @property
    def team_id(self) -> str:
        return "T0ELSEWHERE" if self.outsider else TEAM_ID


@dataclass
class Group:
    id: str
    handle: str
    members: set[str] = field(default_factory=set)


@dataclass(eq=False)
class Surface:
    """Anything made of blocks."""

    blocks: list[Json]

    @property
    def text(self) -> str:
        return visible_text(self.blocks)

    @property
    def buttons(self) -> list[str]:
        return [each["text"]["text"] for _, each in forms.elements_in(self.blocks) if each["type"] == "button"]


@dataclass(eq=False)
class Message(Surface):
    """A message changes in place when the app updates it. `copy()` keeps it as it is now."""

    channel: str
    ts: str
    app: App = field(repr=False)
    fallback: str
    thread_ts: str | None = None
    only_for: str | None = None
    unfurls: bool = False
    edits: int = 0
    replies: list["Message"] = field(default_factory=list, repr=False)

    @property
    def text(self) -> str:
        return visible_text(self.blocks or {"type": "mrkdwn", "text": self.fallback})

    def copy(self) -> "Message":
        return replace(self, replies=list(self.replies))

    def as_json(self) -> Json:
        sender = {"user": self.app.user_id, "bot_id": self.app.bot_id, "app_id": self.app.id, "team": TEAM_ID}
        message: Json = {"type": "message", "ts": self.ts, "text": self.fallback, **sender}
        if self.blocks:
            message["blocks"] = self.blocks
        if self.thread_ts:
            message["thread_ts"] = self.thread_ts
        if self.replies:
            message |= {"thread_ts": self.ts, "reply_count": len(self.replies), "latest_reply": self.replies[-1].ts}
        return message


@dataclass
class Channel:
    id: str
    name: str
    members: set[str] = field(default_factory=set)
    private: bool = False
    archived: bool = False
    direct_with: str | None = None
    by_ts: dict[str, Message] = field(default_factory=dict, repr=False)

    @property
    def messages(self) -> list[Message]:
        """Oldest first, without the replies in threads."""
        return [message for message in self.by_ts.values() if not message.thread_ts]

    @property
    def kind(self) -> str:
        return "im" if self.direct_with else "private_channel" if self.private else "public_channel"

    def is_visible_to(self, person: Person) -> bool:
        return person.id in self.members or not (self.private or person.guest or person.outsider)


@dataclass(eq=False)
class View(Surface):
    """A modal or a Home tab, with what its owner has entered."""

    id: str
    owner: str
    app: App = field(repr=False)
    root_id: str
    previous_id: str | None = None
    hash: str = ""
    definition: Json = field(default_factory=dict, repr=False)
    values: dict[str, dict[str, Json]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return visible_text(self.definition.get("title"))

    @property
    def inputs(self) -> list[Json]:
        return [block for block in self.blocks if block["type"] == "input"]

    @property
    def fields(self) -> dict[str, Any]:
        """What each input shows, by label. An option is given as its text."""
        return {forms.label_of(block): forms.shown(self.value_of(block)) for block in self.inputs}

    def value_of(self, block: Json) -> Any:
        return forms.value_in(self.values[block["block_id"]][block["element"]["action_id"]])

    def as_json(self) -> Json:
        return {
            **dict.fromkeys(("private_metadata", "callback_id", "external_id"), ""),
            **dict.fromkeys(("clear_on_close", "notify_on_close"), False),
            **dict.fromkeys(("submit", "close")),
            **self.definition,
            "id": self.id,
            "blocks": self.blocks,
            "hash": self.hash,
            "state": {"values": {block_id: dict(states) for block_id, states in self.values.items()}},
            "root_view_id": self.root_id,
            "previous_view_id": self.previous_id,
            "team_id": TEAM_ID,
            "app_installed_team_id": TEAM_ID,
            "app_id": self.app.id,
            "bot_id": self.app.bot_id,
        }


@dataclass
class Trigger:
    person: str
    issued: float
    view: View | None
    used: bool = False


@dataclass
class ResponseUrl:
    person: str
    channel: str
    issued: float
    message: Message | None
    uses: int = 0


@dataclass(frozen=True)
class Call:
    time: float
    method: str
    params: Json
    error: str | None


@dataclass(frozen=True)
class Notification:
    """`who` is as `pings_in` gives it. `direct` marks the reader of a direct message, who needs no mention."""

    time: float
    who: str
    message: Message
    direct: bool = False
