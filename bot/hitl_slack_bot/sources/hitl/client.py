"""The calls about HITL details: list, read and answer."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from datetime import datetime
from typing import Any

import structlog

from hitl_slack.handoff import XCOM_KEY
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.snapshot import Attempt, Missing, Page, Response, Snapshot, TaskPath
from hitl_slack_bot.sources.airflow import refusals
from hitl_slack_bot.sources.airflow.client import AirflowClient, UserKey, path_parameters, region_query
from hitl_slack_bot.sources.airflow.discovery import EARLIER_TRY, Server
from hitl_slack_bot.sources.airflow.errors import AirflowUnavailable
from hitl_slack_bot.sources.airflow.http import ReplyLost
from hitl_slack_bot.sources.airflow.rows import MALFORMED, read_time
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
            snapshot = read_snapshot(row)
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
            copies = rendered.masked_copies(task.get("rendered_fields") or {})
            return snapshot.model_copy(update={"masked_copies": copies})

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
        """The XCom's value and time. The value is None if the XCom exists but cannot be fetched."""
        if path.is_addressable:
            place, query = (
                {**path_parameters(path), "xcom_key": XCOM_KEY},
                {"map_index": path.map_index, **region_query(path)},
            )
            reply = await self.airflow.call("get_xcom_entry", place, lambda _: query)
        else:
            reply = await self.airflow.by_listing.xcom(path, XCOM_KEY)
        if reply.is_missing:
            return None
        with self.airflow.reading(reply, "read an XCom") as xcom:
            return xcom.get("value"), read_time(xcom["timestamp"])

    async def answer(
        self,
        attempt: Attempt,
        answer: Answer,
        *,
        person: UserKey | None,
        audit: Mapping[str, str],
        still_safe: Callable[[], bool],
    ) -> Response:
        """`audit` lands in Airflow's audit log. `still_safe` has the last word before each send."""
        server = await self.airflow.known_server()
        path = server.path("update_hitl_detail", **path_parameters(attempt.path))
        query = {**audit, **region_query(attempt.path)}
        body: dict[str, object] = {"chosen_options": answer.options, "params_input": answer.values}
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
                if response := read_response(reply.body):
                    return response.model_copy(update={"answer": answer})
            except MALFORMED:
                raise refusals.uncertain("its reply could not be read") from None
        raise refusals.answer_failure(reply, as_person=person is not None)

    async def _page(self, query: Callable[[Server], Mapping[str, Any]]) -> Page:
        reply = await self.airflow.call("get_hitl_details", {"dag_id": "~", "dag_run_id": "~"}, query)
        with self.airflow.reading(reply, "list requests") as page:
            snapshots = tuple(filter(None, map(read_snapshot, page["hitl_details"])))
            if skipped := len(page["hitl_details"]) - len(snapshots):
                log.warning("Skipped requests that do not say which task asks them", count=skipped)
            return Page(snapshots=snapshots, total=page["total_entries"])
