"""What a task asks, and an answer to it."""

from hashlib import sha256
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from hitl_slack.params import MASK

APPROVE = "Approve"
REJECT = "Reject"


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


class AirflowUser(Frozen):
    id: str
    name: str


class Answer(Frozen):
    options: tuple[str, ...]
    values: dict[str, Any] = {}


class Question(Frozen):
    subject: str
    body: str = ""
    options: tuple[str, ...]
    defaults: tuple[str, ...] = ()
    multiple: bool = False
    params: tuple[Param, ...] = ()

    @property
    def is_approval(self) -> bool:
        return not self.multiple and self.options == (APPROVE, REJECT)

    def as_shown(self, chosen: tuple[str, ...]) -> tuple[str, ...]:
        """Where the options were masked for holding a secret, so is the choice among them."""
        return self.options if self.options == (MASK,) else chosen

    def is_rejected_by(self, options: tuple[str, ...]) -> bool:
        return self.is_approval and options == (REJECT,)
