"""Reads Airflow's lists of ended runs and paused DAGs a little at a time, so that each round costs about the same."""

from dataclasses import dataclass
from datetime import UTC, datetime

from hitl_slack_bot.core.request import RunStatus
from hitl_slack_bot.core.runs import RunId
from hitl_slack_bot.sources.runs import Runs

_PAGES_A_ROUND = 3
_INSTANT = 1e-5


@dataclass
class PausedDags:
    runs: Runs

    def __post_init__(self) -> None:
        self._found: list[str] = []

    async def read(self) -> frozenset[str] | None:
        """Reads one page. None until that is the last."""
        page, is_last = await self.runs.paused_dags(len(self._found))
        self._found += page
        if not is_last:
            return None
        found, self._found = frozenset(self._found), []
        return found


@dataclass
class EndedRunsFeed:
    """Goes by Airflow's clock. It reads each run twice, as one can be committed after another that ended later."""

    runs: Runs
    since: float | None = None
    """Every run that ended before this has been read."""

    def __post_init__(self) -> None:
        self._offset = 0
        self._newest = self._read_once_until = 0.0

    def rewind(self, to: float) -> None:
        self._read_once_until = min(self._read_once_until, to)
        if self.since is None or to < self.since:
            self.since, self._offset, self._newest = to, 0, 0

    async def read(self) -> dict[RunId, RunStatus]:
        found: dict[RunId, RunStatus] = {}
        if (since := self.since) is None:
            return found
        for _ in range(_PAGES_A_ROUND):
            page = await self.runs.ended(datetime.fromtimestamp(since, UTC), self._offset + len(found))
            found |= page.runs
            if page.is_last:
                break
        self._offset += len(found)
        self._newest = max([self._newest, *(run.ended_at + _INSTANT for run in found.values() if run.ended_at)])
        if page.is_last:
            self.since, self._read_once_until, self._offset = max(since, self._read_once_until), self._newest, 0
        return found
