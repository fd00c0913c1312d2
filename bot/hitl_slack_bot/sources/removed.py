"""Stands for a deployment that stored requests name and the settings no longer do. Its requests stay as they are."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from hitl_slack_bot.core.message import Origin
from hitl_slack_bot.core.request import Links, Request, Sent, Who
from hitl_slack_bot.core.snapshot import Attempt, Response, Snapshot
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.sources.airflow import AirflowMisconfigured
from hitl_slack_bot.sources.hitl.source import links
from hitl_slack_bot.sources.source import Watcher


def _not_configured(attempt: Attempt) -> AirflowMisconfigured:
    name = attempt.deployment
    return AirflowMisconfigured(f"No Airflow is called {name} any more: set HITL_SLACK_AIRFLOW__{name.upper()}__HOST")


class RemovedSource:
    def watch(self, workers: Workers, known: Mapping[str, datetime], watcher: Watcher) -> None:
        pass

    def has_listed_all(self) -> bool:
        return False

    def note(self, request: Request) -> None:
        pass

    async def describe(self, snapshot: Snapshot, seen_at: float) -> None:
        return None

    async def rebuild(self, origin: Origin, channel: str) -> Request:
        raise _not_configured(origin.attempt)

    async def read(self, request: Request) -> Request:
        return request

    async def has_asked(self, attempt: Attempt) -> bool:
        return False

    def earliest_answer(self, request: Request) -> float:
        return 0

    async def answer(
        self, request: Request, sent: Sent, as_user: tuple[str, str] | None, still_safe: Callable[[], bool]
    ) -> Response:
        raise _not_configured(request.attempt)

    async def approvers_of(self, request: Request, task_ids: Sequence[str]) -> tuple[Who, ...] | None:
        return request.terms.earlier_approvers

    def links(self, request: Request | Origin) -> Links:
        if not (isinstance(request, Request) and request.home):
            raise _not_configured(request.attempt)
        return links(request.home, request.path, request.run.failed_task if request.run else None)
