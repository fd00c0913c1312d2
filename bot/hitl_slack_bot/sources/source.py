"""What the bot needs from anything that asks questions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from hitl_slack_bot.core.message import MessageRef, Origin
from hitl_slack_bot.core.request import Links, Request, Sent, Who
from hitl_slack_bot.core.snapshot import Attempt, Response, Snapshot
from hitl_slack_bot.runtime.workers import Workers


@dataclass(frozen=True)
class Arrival:
    request: Request
    offer: MessageRef | None = None
    """The notifier's message, which the card may take over."""
    mention: tuple[str, ...] = ()


@dataclass(frozen=True)
class Unrouted:
    """Neither a route nor a notifier gives the request a channel."""

    notifier_problem: str | None = None


class Watcher(Protocol):
    def appeared(self, snapshot: Snapshot, *, newest: bool) -> None: ...

    def vanished(self, key: str) -> None:
        """Only a reason to read that request: a listing can be wrong."""


class Source(Protocol):
    """Every call names its request, so one source can stand for several and pass each call on."""

    def watch(self, workers: Workers, known: Mapping[str, datetime], watcher: Watcher) -> None:
        """Reports what begins and ceases to wait, until the workers stop. `known` is what the store holds as open."""

    def has_listed_all(self) -> bool: ...

    def note(self, request: Request) -> None:
        """Tells the watch what a direct read showed."""

    async def describe(self, snapshot: Snapshot, seen_at: float) -> Arrival | Unrouted | None:
        """None when the request has ended already."""

    async def rebuild(self, origin: Origin, channel: str) -> Request:
        """The request behind an open card that the store does not know."""

    async def read(self, request: Request) -> Request:
        """With the outcome that it has now."""

    async def has_asked(self, attempt: Attempt) -> bool: ...

    def earliest_answer(self, request: Request) -> float:
        """On the monotonic clock."""

    async def answer(
        self, request: Request, sent: Sent, as_user: tuple[str, str] | None, still_safe: Callable[[], bool]
    ) -> Response:
        """`still_safe` is asked just before anything is sent. Later tasks can read who decided, from `sent.votes`."""

    async def approvers_of(self, request: Request, task_ids: Sequence[str]) -> tuple[Who, ...] | None:
        """Whoever gave those tasks of the request's run an answer other than Reject. None when that cannot be told.

        Of an answer in an Airflow without the plugin, only `airflow_user` is known: from 3.4 on, a display name.
        """

    def links(self, request: Request | Origin) -> Links: ...
