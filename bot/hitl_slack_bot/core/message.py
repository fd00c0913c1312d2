"""A message that Slack should show. Stored as JSON: a new field needs a default."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from hitl_slack_bot.core.question import Frozen
from hitl_slack_bot.core.snapshot import Attempt


class Urgency(IntEnum):
    """Who goes first when Slack's rate limits bind."""

    DECISION = 0
    CLOSING = 1
    FRESH = 2
    BACKLOG = 3
    SPARE = 4
    """Goes only while the limit is nearly unused, so that it delays nothing else."""


class MessageRef(Frozen):
    channel_id: str
    ts: str


class Quote(Frozen):
    """Text of a request that a note quotes, for as long as the rules let its thread show the body."""

    key: str
    text: str
    before: str | None = None
    """When set, the note shows what changed from this."""


class Note(Frozen):
    """A short message that never changes, except to lose its quote."""

    text: str
    advice: str | None = None
    """What to do about it. The audit and the report of a bulk answer give the text alone."""
    at: float | None = None
    """A time that ends the text, shown in the reader's zone."""
    people: tuple[str, ...] = ()
    """Named after the text: user and group ids as mentions, anything else as text."""
    subject: str | None = None
    link: str | None = None
    while_open: bool = False
    """Not worth sending once every request of its thread has ended."""
    quote: Quote | None = None


class Origin(Frozen):
    """What an open card says of itself, which is all that is left after a lost database."""

    attempt: Attempt
    subject: str
    hidden: bool = False
    """The card was not showing the body."""


class Message(Frozen):
    id: str
    """`Request.card` for a card, and `Request.group` for a parent. Any other id is chosen so that a repeat collides."""
    kind: Literal["card", "group", "note", "private"]
    target: str
    parent: str | None = None
    """The id of the message in whose thread this one goes."""
    note: Note | None = None
    user: str | None = None
    """Who alone sees a private message."""
    thread_ts: str | None = None
    until: float | None = None
    """After this a note is no longer worth sending, and a private message goes as a direct one."""
    origin: Origin | None = None


@dataclass(frozen=True)
class Delivery:
    """How far a message has got."""

    message: Message
    revision: int
    stale: bool
    """Slack may not show this revision yet."""
    ref: MessageRef | None
    offer: MessageRef | None
    """The notifier's message, which this one may take over."""
    digest: str | None
    """Of what Slack shows; None when that is not known."""
    posting_since: float | None
    """Set while a post may or may not have landed."""


@dataclass(frozen=True)
class Tally:
    """The indexes of one mapped task."""

    counts: dict[str, int]
    """By `Request.status`."""
    shape: str | None
    """Stands for the options, when those that can be answered share them and need no fields."""
    cards: int = 0
    """How many have a card of their own."""
    voted: int = 0
    """How many of the open ones have votes."""
    votes_id: str = ""
    """Stands for the votes on open indexes that have no card to show them."""
