"""The calls about review chats: find, read and answer."""

from collections.abc import AsyncIterator, Callable, Container, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from hitl_slack.review_chat import ACTIONS, PREFIX, SESSION_KEY
from hitl_slack_bot.core.snapshot import TaskPath
from hitl_slack_bot.sources.airflow import refusals
from hitl_slack_bot.sources.airflow.client import AirflowClient, UserKey, path_parameters, region_query
from hitl_slack_bot.sources.airflow.errors import AirflowUnavailable
from hitl_slack_bot.sources.airflow.http import ReplyLost
from hitl_slack_bot.sources.airflow.rows import read_time
from hitl_slack_bot.sources.review_chat.rows import Chat, Task, read_chat, read_task

_ANYWHERE = {"dag_id": "~", "dag_run_id": "~", "task_id": "~"}
_NEWEST = 10
_PAGE = 100


@dataclass(frozen=True)
class Change:
    """The last write to a session."""

    path: TaskPath
    at: datetime


@dataclass
class ChatClient:
    airflow: AirflowClient

    async def is_installed(self) -> bool:
        """Airflow serves its web page at any unknown path, and leaves plugins out of its OpenAPI document."""
        reply = await self.airflow.get(f"{PREFIX}/health")
        if reply.status >= 500 or reply.status == 429:
            raise reply.unavailable("say whether it has the review chat")
        return reply.body == {"status": "ok"}

    async def oldest_active_run(self) -> str | None:
        """The `run_after` of the oldest run that has a running task. No earlier run can have an open review."""
        query = {"state": "running", "order_by": "run_after", "limit": 1}
        reply = await self.airflow.call("get_task_instances", _ANYWHERE, lambda _: query)
        with self.airflow.reading(reply, "list running tasks") as page:
            return next((str(row["run_after"]) for row in page["task_instances"]), None)

    async def changes(self, runs_since: str, *, limit: int, offset: int) -> tuple[list[Change], int]:
        """A page of sessions, and how many there are. The latest come first where `Server.sorts_xcoms`."""
        query = {"xcom_key": SESSION_KEY, "run_after_gte": runs_since, "limit": limit, "offset": offset}
        reply = await self.airflow.call(
            "get_xcom_entries",
            _ANYWHERE,
            lambda server: query | ({"order_by": "-timestamp"} if server.sorts_xcoms else {}),
        )
        with self.airflow.reading(reply, "list XComs") as page:
            return [_change(row) for row in page["xcom_entries"]], page["total_entries"]

    async def new_changes(self, runs_since: str, known: Container[Change]) -> set[Change]:
        new: set[Change] = set()
        offset, is_sorted = 0, self.airflow.server.sorts_xcoms
        while True:
            limit = _NEWEST if is_sorted and not offset else _PAGE
            page, total = await self.changes(runs_since, limit=limit, offset=offset)
            new |= {change for change in page if change not in known}
            offset += len(page)
            if not page or offset >= total or (is_sorted and page[-1] not in new):
                return new

    async def task_behind(self, change: Change) -> Task | None:
        """None for an earlier try's session, which a retry still has for a moment after it starts."""
        task = await self.task(change.path)
        return task if task and change.at >= task.queued else None

    async def running(self, dag_id: str, task_id: str) -> set[str]:
        """The ids of a task's running instances, in any run."""
        found: list[str] = []
        query = {"state": "running", "task_id": task_id, "order_by": "id", "limit": _PAGE, "offset": 0}
        while True:
            reply = await self.airflow.call("get_task_instances", _ANYWHERE | {"dag_id": dag_id}, lambda _: query)
            if reply.is_missing:
                return set()
            with self.airflow.reading(reply, "list running tasks") as page:
                found += (row["id"] for row in page["task_instances"])
                query["offset"] = len(found)
                if not page["task_instances"] or len(found) >= page["total_entries"]:
                    return set(found)

    async def task(self, path: TaskPath) -> Task | None:
        if path.is_addressable:
            place = path_parameters(path)
            reply = await self.airflow.call("get_mapped_task_instance", place, lambda _: region_query(path))
        else:
            reply = await self.airflow.by_listing.task_instance(path)
        if reply.is_missing:
            return None
        with self.airflow.reading(reply, "read a task instance") as row:
            return read_task(row, self.airflow.deployment)

    async def chat(self, path: TaskPath) -> Chat | None:
        reply = await self.airflow.get(f"{PREFIX}/sessions/find", _query(path))
        if reply.status == 404 and (reply.is_missing or isinstance(reply.detail, dict)):
            return None
        with self.airflow.reading(reply, "read a review chat") as row:
            return read_chat(row)

    async def answer(
        self,
        path: TaskPath,
        option: str,
        body: Mapping[str, Any],
        *,
        person: UserKey | None,
        still_safe: Callable[[], bool],
    ) -> bool:
        """Airflow applies it to whichever draft is the latest. Gives whether the plugin stores who decided."""

        @asynccontextmanager
        async def last_check() -> AsyncIterator[None]:
            if not still_safe():
                raise AirflowUnavailable("The answer was held back, as the draft may have changed: read it again")
            try:
                yield
            except ReplyLost:
                raise refusals.uncertain("no reply came") from None

        address = f"{PREFIX}/sessions/{ACTIONS[option]}"
        reply = await self.airflow.write("POST", address, _query(path), body, person, last_check)
        if reply.status != 200 or not reply.body or (person and not reply.from_plugin):
            raise refusals.answer_failure(reply, as_person=person is not None)
        return reply.decision_stored


def _query(path: TaskPath) -> dict[str, object]:
    return path.model_dump(exclude={"region"}) | region_query(path)


def _change(row: Mapping[str, Any]) -> Change:
    region = (row["region_id"], row["region_index"]) if row.get("region_id") else None
    path = TaskPath(**{name: row[name] for name in ("dag_id", "run_id", "task_id", "map_index")}, region=region)
    return Change(path, read_time(row["timestamp"]))
