"""The calls about HITL details: list, read and answer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from datetime import datetime
from typing import Any

import structlog

from hitl_slack.decision import Decider
from hitl_slack.handoff import XCOM_KEY
from hitl_slack.protocol import PEOPLE_KEY
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.snapshot import Attempt, Missing, Page, Response, Snapshot, TaskPath
from hitl_slack_bot.sources.airflow import refusals
from hitl_slack_bot.sources.airflow.client import AirflowClient, UserKey, path_parameters, region_query
from hitl_slack_bot.sources.airflow.discovery import EARLIER_TRY, Server
from hitl_slack_bot.sources.airflow.errors import AirflowMisconfigured, AirflowUnavailable
from hitl_slack_bot.sources.airflow.http import ReplyLost
from hitl_slack_bot.sources.airflow.rows import MALFORMED, Row, read_time
from hitl_slack_bot.sources.hitl import rendered
from hitl_slack_bot.sources.hitl.rows import read_response, read_snapshot, without_text

log = structlog.get_logger(__name__)


class HitlClient:
    def __init__(self, airflow: AirflowClient) -> None:
        self.airflow = airflow
        self._one_answer = asyncio.Lock()

    async def waiting(
        self,
        *,
        limit: int,
        offset: int = 0,
        newest_first: bool = False,
        since: datetime | None = None,
        before: datetime | None = None,
    ) -> Page:
        """Those with `since <= created_at < before`. Airflow breaks ties by the task instance's id."""
        bounds = {"created_at_gte": since, "created_at_lt": before}
        query = {
            "limit": limit,
            "offset": offset,
            "order_by": "-created_at" if newest_first else "created_at",
            "response_received": False,
            **{name: moment.isoformat() for name, moment in bounds.items() if moment},
        }
        return await self._page(lambda server: {**query, "state": server.waiting_states})

    async def recently_answered(self, limit: int) -> Page:
        return await self._page(lambda _: {"limit": limit, "order_by": "-responded_at", "response_received": True})

    async def read(self, path: TaskPath) -> Snapshot | Missing:
        if path.is_addressable:
            reply = await self.airflow.call("get_hitl_detail", path_parameters(path), lambda _: region_query(path))
        else:
            reply = await self.airflow.by_listing.request(path)
        if reply.is_missing:
            return Missing(task_exists=reply.detail.startswith("Human-in-the-loop"))
        with self.airflow.reading(reply, "read a request") as row:
            snapshot = self._snapshot(row)
            if snapshot is None or snapshot.attempt.path != path:
                raise ValueError("not the request that was asked for")
            return snapshot

    async def with_masked_copies(self, snapshot: Snapshot) -> Snapshot:
        """Airflow 3.1 sends a request without its task's rendered fields, which alone show where the secrets are."""
        path = snapshot.attempt.path
        if snapshot.masked_copies is not None or snapshot.unreadable:
            return snapshot
        if not path.is_addressable:
            # The list of task instances has no rendered fields either.
            return without_text(snapshot)
        reply = await self.airflow.call("get_mapped_task_instance", path_parameters(path), lambda _: region_query(path))
        if reply.status == 403 and reply.detail and not reply.rejects_token:
            log.error("The bot's Airflow account may not read task instances, so the card is link-only")
            return without_text(snapshot)
        with self.airflow.reading(reply, "read a task instance") as task:
            if task["id"] != snapshot.attempt.id:
                raise AirflowUnavailable("The task was cleared while its request was being read: read it again")
            fields = task.get("rendered_fields") or {}
            return snapshot.but(masked_copies=rendered.masked_copies(fields), rendered_prompt=rendered.prompt(fields))

    async def earlier_response(self, attempt: Attempt) -> Response | None:
        """What an attempt was answered before a clear or retry replaced it. Airflow 3.1 does not keep that."""
        return (await self._earlier_try(attempt))[1]

    async def has_asked(self, attempt: Attempt) -> bool:
        """Whether this is the Airflow that asked it. Another one can have the same DAG, run and task ids."""
        seen = await self.read(attempt.path)
        if isinstance(seen, Snapshot) and (seen.attempt.id == attempt.id or seen.attempt.created == attempt.created):
            return True
        return (await self._earlier_try(attempt))[0]

    async def _earlier_try(self, attempt: Attempt) -> tuple[bool, Response | None]:
        """Whether Airflow's history has this very question, and its answer there."""
        if EARLIER_TRY not in (await self.airflow.known_server()).paths or not attempt.path.is_addressable:
            return False, None
        place = {**path_parameters(attempt.path), "try_number": attempt.try_number}
        reply = await self.airflow.call(EARLIER_TRY, place, lambda _: region_query(attempt.path))
        if reply.is_missing:
            return False, None
        with self.airflow.reading(reply, "read an earlier try") as row:
            # A try can ask more than once, and Airflow keeps only its last question.
            return (True, read_response(row)) if read_time(row["created_at"]) == attempt.created else (False, None)

    async def handoff(self, path: TaskPath) -> tuple[object, datetime] | None:
        return await self.xcom(path, XCOM_KEY)

    async def xcom(self, path: TaskPath, key: str) -> tuple[object, datetime] | None:
        """The XCom's value and time. The value is None if the XCom exists but cannot be fetched."""
        if path.is_addressable:
            place, query = (
                {**path_parameters(path), "xcom_key": key},
                {"map_index": path.map_index, **region_query(path)},
            )
            reply = await self.airflow.call("get_xcom_entry", place, lambda _: query)
        else:
            reply = await self.airflow.by_listing.xcom(path, key)
        if reply.is_missing:
            return None
        with self.airflow.reading(reply, "read an XCom") as xcom:
            return xcom.get("value"), read_time(xcom["timestamp"])

    async def set_xcom(self, path: TaskPath, key: str, value: object) -> None:
        server, place = await self.airflow.known_server(), {**path_parameters(path), "xcom_key": key}
        body = {"value": value, "map_index": path.map_index, **region_query(path)}
        # In turn with answers, as overlapping writes can deadlock an API server on SQLite before 3.4.
        async with nullcontext() if server.renews_requests else self._one_answer:
            create = server.path("create_xcom_entry", **place)
            reply = await self.airflow.write("POST", create, {}, {"key": key, **body}, None)
            if reply.status == 409:
                reply = await self.airflow.write("PATCH", server.path("update_xcom_entry", **place), {}, body, None)
        if reply.status == 403 and reply.detail:
            raise AirflowMisconfigured("The bot's Airflow account may not write XComs: let it, or install the plugin")
        if reply.status not in (200, 201):
            raise reply.unavailable("store an XCom")

    async def instances(self, run: TaskPath, task_id: str) -> list[tuple[str | None, Snapshot | None]]:
        """The state of each instance of a task in that run, and its request if it has asked."""
        tasks, requests = await asyncio.gather(
            self._rows("get_task_instances", run, task_id, "id"), self._rows("get_hitl_details", run, task_id, "ti_id")
        )
        asked = {each.attempt.id: each for each in map(self._snapshot, requests) if each}
        return [(task.get("state"), asked.get(task.get("id", ""))) for task in tasks if task.get("task_id") == task_id]

    async def _rows(self, operation: str, run: TaskPath, task_id: str, order_by: str) -> list[Row]:
        rows: list[Row] = []
        query = {"task_id": task_id, "order_by": order_by, "limit": 100, "offset": 0}
        while True:
            reply = await self.airflow.call(operation, path_parameters(run), lambda _: query)
            if reply.is_missing:
                return []
            with self.airflow.reading(reply, "list a run's tasks") as page:
                rows += (found := page[operation.removeprefix("get_")])
                query["offset"] = len(rows)
                if not found or len(rows) >= page["total_entries"]:
                    return rows

    async def answer(
        self,
        attempt: Attempt,
        answer: Answer,
        *,
        person: UserKey | None,
        audit: Mapping[str, str],
        still_safe: Callable[[], bool],
        people: list[Decider] | None = None,
        record: Callable[[Response], Awaitable[None]] | None = None,
    ) -> Response:
        """`audit` lands in Airflow's audit log. `still_safe` has the last word before each send.

        The plugin stores `people` along with the answer. Where it has not, `record` is called.
        """
        server = await self.airflow.known_server()
        path = server.path("update_hitl_detail", **path_parameters(attempt.path))
        query = {**audit, **region_query(attempt.path)}
        body: dict[str, object] = {"chosen_options": answer.options, "params_input": answer.values}
        if people:
            body[PEOPLE_KEY] = people
        if server.renews_requests:
            body["request_created_at"] = attempt.created_at

        @asynccontextmanager
        async def last_check() -> AsyncIterator[None]:
            # Before 3.4, two answers at once can deadlock an API server on SQLite and take its scheduler down.
            async with nullcontext() if server.renews_requests else self._one_answer:
                if not still_safe():
                    raise AirflowUnavailable("The answer was held back, as the request may have changed: read it again")
                try:
                    yield
                except ReplyLost:
                    raise refusals.uncertain("no reply came") from None

        reply = await self.airflow.write("PATCH", path, query, body, person, last_check)
        if reply.status == 200 and reply.body and (person is None or reply.from_plugin):
            try:
                response = read_response(reply.body)
            except MALFORMED:
                raise refusals.uncertain("its reply could not be read") from None
            if response:
                if record and not reply.decision_stored:
                    await record(response)
                return response.model_copy(update={"answer": answer})
        raise refusals.answer_failure(reply, as_person=person is not None)

    def _snapshot(self, row: Row) -> Snapshot | None:
        return read_snapshot(row, self.airflow.deployment)

    async def _page(self, query: Callable[[Server], Mapping[str, Any]]) -> Page:
        reply = await self.airflow.call("get_hitl_details", {"dag_id": "~", "dag_run_id": "~"}, query)
        with self.airflow.reading(reply, "list requests") as page:
            snapshots = tuple(filter(None, map(self._snapshot, page["hitl_details"])))
            if skipped := len(page["hitl_details"]) - len(snapshots):
                log.warning("Skipped requests that do not say which task asks them", count=skipped)
            return Page(snapshots=snapshots, total=page["total_entries"])
