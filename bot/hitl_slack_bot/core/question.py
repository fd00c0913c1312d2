"""What a task asks, and an answer to it."""

from hashlib import sha256
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from hitl_slack.params import MASK
from hitl_slack.review_chat import ASK_FOR_CHANGES

APPROVE = "Approve"
REJECT = "Reject"
CHANGES = ASK_FOR_CHANGES


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        # pydantic would take a misspelt name, and ignore it.
        assert changes.keys() <= self.__dict__.keys(), changes.keys()
        return self.model_copy(update=changes)


def fingerprint(*parts: object) -> str:
    """A short name that is the same on every replica and after a lost database."""
    return sha256(ascii(parts).encode()).hexdigest()[:32]


class Param(Frozen):
    key: str
    default: Any = None
    description: str | None = None
    rules: dict[str, Any] = {}
    """The param's JSON Schema."""
    role: Literal["output", "reason"] | None = None
    """A model's output counts only when approved. A reason is the one that the person gives for rejecting."""


class Excerpt(Frozen):
    """Text that is shown exactly as it is, under a label: a model's output, its prompt or a tool's arguments."""

    label: str
    text: str
    on_card: bool = True
    """Otherwise it is behind `Show all`."""
    keep_end: bool = False
    """Where it must be cut, its start is left out."""


class AirflowUser(Frozen):
    id: str
    name: str


class Answer(Frozen):
    options: tuple[str, ...]
    values: dict[str, Any] = {}


class Draft(Frozen):
    """Which of an agent's drafts a question shows."""

    number: int
    limit: int

    @property
    def is_last(self) -> bool:
        return self.number >= self.limit


class Question(Frozen):
    subject: str
    body: str = ""
    options: tuple[str, ...]
    defaults: tuple[str, ...] = ()
    multiple: bool = False
    params: tuple[Param, ...] = ()
    excerpts: tuple[Excerpt, ...] = ()
    """The body taken apart. Where there are any, they are shown in its place."""
    times_out: bool = False
    """The defaults are known to be taken after a timeout, even where the deadline is not known."""
    draft: Draft | None = None
    """Set when the body is an agent's draft. The options are then Approve, Reject and CHANGES."""

    @property
    def is_approval(self) -> bool:
        return self.draft is not None or (not self.multiple and self.options == (APPROVE, REJECT))

    def as_shown(self, chosen: tuple[str, ...]) -> tuple[str, ...]:
        """Where the options were masked for holding a secret, so is the choice among them."""
        return self.options if self.options == (MASK,) else chosen

    def is_rejected_by(self, options: tuple[str, ...]) -> bool:
        """Asking for changes turns a draft down too, so the same people may do it, each alone."""
        return (self.is_approval and options == (REJECT,)) or self.is_sent_back_by(options)

    def is_sent_back_by(self, options: tuple[str, ...]) -> bool:
        return self.draft is not None and options == (CHANGES,)

    def takes_reason(self, options: tuple[str, ...]) -> bool:
        """Whether the task is told the reason for this choice."""
        return self.is_rejected_by(options) and any(param.role == "reason" for param in self.params)
