"""The bot's intervals and timeouts, and its clocks."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

Clock = Callable[[], float]
"""The time of day, in seconds since 1970."""


def monotonic() -> float:
    """The clock for measuring waits. Unlike the time of day, it is never set forward or back."""
    return asyncio.get_running_loop().time()


@dataclass(frozen=True)
class Timing:
    """In seconds. `watch`, `sweep`, `due` and `patrol` are the pauses between the rounds of background loops."""

    hold: float = 10
    """Before Airflow 3.4, an answer sooner than this after the task began to wait can fail the task."""
    watch: float = 1
    sweep: float = 10
    clicks: float = 0.1
    """How often the leader looks for clicks that other replicas took."""
    due: float = 1
    patrol: float = 5
    review: float = 30
    """How often tags and groups are looked up again for open requests."""
    runs: float = 15
    """How often Airflow is asked which runs have ended and which DAGs are paused."""
    lease: float = 15
    show_sending: float = 1
    read_back: float = 30
    """How long a PATCH with no reply must stay without effect before it counts as never applied."""
    give_up: float = 300
    """How long every try at a click must fail before it is dropped."""
    keep_requests: float = 30 * 86_400
    keep_audit: float | None = None
