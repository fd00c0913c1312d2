"""What a person did in Slack. Stored as JSON: a new field needs a default."""

from typing import Literal

from hitl_slack_bot.core.question import Answer, Frozen


class Place(Frozen):
    """Where a person acted, and so where to tell them what happened."""

    surface: Literal["card", "home", "list"] = "card"
    channel: str | None = None
    thread_ts: str | None = None
    view_id: str | None = None
    group: str | None = None
    page: int = 0


class Click(Frozen):
    id: str
    key: str
    user: str
    at: float
    place: Place
    intent: Literal["answer", "endorse", "withdraw", "recount"] = "answer"
    """The bot makes a `recount` itself, in the last voter's name, when a change of rules lets the votes suffice."""
    option: int | None = None
    answer: Answer | None = None
    """From a form; a button gives `option` instead."""
    proposal_id: str | None = None
    reason: str | None = None
    batch: str | None = None
    draft: int | None = None
    """The number of the draft that the person was shown, in the review of an agent's work."""


class Batch(Frozen):
    """One answer to many indexes of a mapped task: exactly those that the person was shown."""

    id: str
    user: str
    option: int
    label: str
    keys: tuple[str, ...]
    place: Place
    link: str
    airflow: str = ""
