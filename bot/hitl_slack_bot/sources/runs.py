"""What the bot needs to know of runs and DAGs, to say what came of an answer."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from hitl_slack_bot.core.request import RunStatus
from hitl_slack_bot.core.runs import RunDetails, RunId


@dataclass(frozen=True)
class EndedRuns:
    runs: dict[RunId, RunStatus]
    is_last: bool


class Runs(Protocol):
    async def paused_dags(self, offset: int) -> tuple[list[str], bool]:
        """One page of their ids, and whether it is the last."""

    async def ended(self, since: datetime, offset: int) -> EndedRuns:
        """One page of all the runs that have ended since then, earliest first."""

    async def status(self, run: RunId) -> RunStatus: ...

    async def details(self, run: RunId) -> RunDetails: ...
