"""Every call that the bot makes to Airflow. None retries, except once after a new login or an upgrade."""

import asyncio
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import structlog

from hitl_slack.handoff import XCOM_KEY
from hitl_slack.protocol import AUTH_SCHEME, CHECK_PATH, PERSON_HEADER
from hitl_slack_bot.airflow import refusals, rendered
from hitl_slack_bot.airflow.by_listing import ByListing
from hitl_slack_bot.airflow.credentials import Credentials
from hitl_slack_bot.airflow.discovery import EARLIER_TRY, Server, describe, not_airflow
from hitl_slack_bot.airflow.errors import AirflowError, AirflowMisconfigured, AirflowUnavailable
from hitl_slack_bot.airflow.login import Login, claims
from hitl_slack_bot.airflow.rows import MALFORMED, read_response, read_snapshot, read_time, without_text
from hitl_slack_bot.airflow.wire import CONCURRENT_READS, DEADLINE, Reply, ReplyLost, Wire
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.snapshot import UNKNOWN_STARTER, Attempt, Missing, Page, Response, Snapshot, TaskPath
from hitl_slack_bot.memo import Memo

log = structlog.get_logger(__name__)

UserKey = tuple[str, str]
"""One of `hitl_slack.protocol.PERSON_KINDS`, and its value."""

# An API server builds its OpenAPI document when first asked for it.
_DISCOVERY_DEADLINE = 30.0
_REDISCOVER_AFTER = 60.0
_CACHE_SECONDS = 10.0
_ACCOUNT_CACHE_SECONDS = 600.0


@dataclass(frozen=True)
class Permission:
    allowed: bool
    reason: str | None = None
    """unknown_user, inactive_user, ambiguous_user, no_permission or not_assigned."""
    user_id: str | None = None
    username: str | None = None
    email: str | None = None


def _loop_time() -> float:
    return asyncio.get_running_loop().time()


class AirflowClient:
    def __init__(
        self,
        host: str,
        credentials: Credentials,
        *,
        ca_file: Path | str | None = None,
        transport: httpx.AsyncBaseTransport | None = None,
        clock: Callable[[], float] = _loop_time,
    ) -> None:
        self._wire = Wire(host, ca_file, transport)
        self._login = Login(credentials, self._wire, clock)
        self._clock = clock
        # httpx slows down with the square of the requests queued in its pool, so they queue here.
        self._reads = asyncio.Semaphore(CONCURRENT_READS)
        self._one_answer = asyncio.Lock()
        self._server: Server | None = None
        self._discovered_at = -math.inf
        self._discovery: Memo[None, None] = Memo(self._discover, 0)
        self._by_listing = ByListing(lambda operation, place, query: self._call(operation, place, lambda _: query))
        self._starters = Memo(self._starter, _CACHE_SECONDS)
        self.tags = Memo(self._tags, _CACHE_SECONDS)
        self._account: Memo[None, str | None] = Memo(self._account_id, _ACCOUNT_CACHE_SECONDS)

    async def aclose(self) -> None:
        for memo in (self._discovery, self._starters, self.tags, self._account):
            await memo.aclose()
        await self._wire.aclose()

    @property
    def server(self) -> Server:
        if self._server is None:
            raise AirflowUnavailable(f"Airflow at {self._wire.host} has not been reached yet: check that it is up")
        return self._server

    async def discover(self) -> None:
        await self._discovery(None)

    async def check_upgrade(self) -> None:
        if self._server is None or await self._version(self._server) != self._server.version:
            await self.discover()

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
            reply = await self._call("get_hitl_detail", _place(path), lambda _: _region(path))
        else:
            reply = await self._by_listing.request(path)
        if reply.is_missing:
            return Missing(task_exists=reply.detail.startswith("Human-in-the-loop"))
        with self._reading(reply, "read a request") as row:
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
        reply = await self._call("get_mapped_task_instance", _place(path), lambda _: _region(path))
        if reply.status == 403 and reply.detail and not reply.rejects_token:
            log.error("The bot's Airflow account may not read task instances, so the card is link-only")
            return without_text(snapshot)
        with self._reading(reply, "read a task instance") as task:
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
        if EARLIER_TRY not in (await self._known_server()).paths or not attempt.path.is_addressable:
            return False, None
        place = {**_place(attempt.path), "try_number": attempt.try_number}
        reply = await self._call(EARLIER_TRY, place, lambda _: _region(attempt.path))
        if reply.is_missing:
            return False, None
        with self._reading(reply, "read an earlier try") as row:
            # A try can ask more than once, and Airflow keeps only its last question.
            return (True, read_response(row)) if read_time(row["created_at"]) == attempt.created else (False, None)

    async def handoff(self, path: TaskPath) -> tuple[object, datetime] | None:
        """The XCom's value and time. The value is None if the XCom exists but cannot be fetched."""
        if path.is_addressable:
            place, query = {**_place(path), "xcom_key": XCOM_KEY}, {"map_index": path.map_index, **_region(path)}
            reply = await self._call("get_xcom_entry", place, lambda _: query)
        else:
            reply = await self._by_listing.xcom(path, XCOM_KEY)
        if reply.is_missing:
            return None
        with self._reading(reply, "read an XCom") as xcom:
            return xcom.get("value"), read_time(xcom["timestamp"])

    async def starter(self, path: TaskPath) -> str | None:
        """None only if nobody started the run. UNKNOWN_STARTER if somebody may have, and Airflow does not say who."""
        return await self._starters(TaskPath(dag_id=path.dag_id, run_id=path.run_id, task_id=""))

    async def dags(self) -> dict[str, tuple[str, ...]]:
        """The tags of every DAG that the account can see."""
        found: dict[str, tuple[str, ...]] = {}
        query: dict[str, Any] = {"limit": 100, "offset": 0, "order_by": "dag_id"}
        while True:
            with self._reading(await self._call("get_dags", {}, lambda _: query), "list DAGs") as page:
                found |= {dag["dag_id"]: _tags_of(dag) for dag in page["dags"]}
                query["offset"] += len(page["dags"])
                if not page["dags"] or query["offset"] >= page["total_entries"]:
                    return found

    async def account_id(self) -> str | None:
        """The bot's own user, as `assigned_users` would name it."""
        return await self._account(None)

    async def may_answer(self, person: UserKey, dag_id: str, assignee_ids: Iterable[str]) -> Permission:
        reply = await self._get(CHECK_PATH, {"dag_id": dag_id, "assignee": list(assignee_ids)}, person=person)
        if not reply.from_plugin and reply.status in (200, 401, 403, 404):
            # Airflow serves its web page at any unknown path. This raises if the page was a proxy's instead.
            await self.check_upgrade()
            raise refusals.plugin_missing()
        if reply.plugin_refusal and reply.status < 500:
            raise refusals.plugin_unwilling(reply)
        with self._reading(reply, "check who may answer") as verdict:
            user = verdict["user"] or {}
            return Permission(
                verdict["allowed"] is True, verdict["reason"], user.get("id"), user.get("username"), user.get("email")
            )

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
        server = await self._known_server()
        path = server.path("update_hitl_detail", **_place(attempt.path))
        query = {**audit, **_region(attempt.path)}
        body: dict[str, object] = {"chosen_options": answer.options, "params_input": answer.values}
        if server.renews_requests:
            body["request_created_at"] = attempt.created_at

        async def send(token: str) -> Reply:
            # Before 3.4, two answers at once can deadlock an API server on SQLite and take its scheduler down.
            async with nullcontext() if server.renews_requests else self._one_answer:
                if not still_safe():
                    raise AirflowUnavailable("The answer was held back, as the request may have changed: read it again")
                try:
                    return await self._wire.send("PATCH", path, query=query, body=body, headers=_headers(token, person))
                except ReplyLost:
                    raise refusals.uncertain("no reply came") from None

        reply = await send(token := await self._login.token())
        if reply.status < 500 and await self._renewed_after(reply, token, person):
            reply = await send(await self._login.token())

        if reply.status == 200 and reply.body and (person is None or reply.from_plugin):
            try:
                if response := read_response(reply.body):
                    return response.model_copy(update={"answer": answer})
            except MALFORMED:
                raise refusals.uncertain("its reply could not be read") from None
        if reply.rejects_token and reply.detail and (person is None or reply.from_plugin):
            raise self._login.rejected()
        if reply.suggests_another_version:
            try:
                await self._rediscover()
            except AirflowError as error:
                log.warning("Could not look at Airflow's API again", error=str(error))
        raise refusals.answer_failure(reply, as_person=person is not None)

    async def _starter(self, run: TaskPath) -> str | None:
        if run.is_addressable:
            reply = await self._call("get_dag_run", {"dag_id": run.dag_id, "dag_run_id": run.run_id})
        else:
            reply = await self._by_listing.run(run.dag_id, run.run_id)
        with self._reading(reply, "read a DAG run") as found:
            is_lost = found.get("triggered_by") == "operator" and not self.server.inherits_starter
            return found["triggering_user_name"] or (UNKNOWN_STARTER if is_lost else None)

    async def _tags(self, dag_id: str) -> tuple[str, ...]:
        with self._reading(await self._call("get_dag", {"dag_id": dag_id}), "read a DAG") as dag:
            return _tags_of(dag)

    async def _account_id(self, _: None) -> str | None:
        reply = await self._get("/ui/auth/me")
        if reply.status >= 500 or reply.status == 429:
            raise reply.unavailable("name the bot's account")
        if reply.status == 200 and reply.body and "id" in reply.body:
            return str(reply.body["id"])
        # Airflow 3.1 has no such call, but its own tokens name their user.
        token = claims(await self._login.token())
        user_id = token.get("user_id") or token.get("sub")
        return str(user_id) if user_id else None

    async def _discover(self, _: None) -> None:
        reply = await self._get("/openapi.json", deadline=_DISCOVERY_DEADLINE)
        # Once Airflow has been seen here, a 404 is a proxy's, while the API server restarts.
        if reply.status == 404 and self._server is None:
            raise not_airflow(self._wire.host)
        with self._reading(reply, "describe its API") as document:
            server = describe(document, self._wire.host)
        self._server = replace(server, version=await self._version(server))
        self._discovered_at = self._clock()

    async def _rediscover(self) -> None:
        # The document is large, so a call that keeps failing fetches it only now and then.
        stale = self._clock() - self._discovered_at >= _REDISCOVER_AFTER
        await (self.discover() if stale else self.check_upgrade())

    async def _known_server(self) -> Server:
        if self._server is None:
            await self.discover()
        return self.server

    async def _version(self, server: Server) -> str:
        reply = await self._get(server.path("get_version"))
        if reply.suggests_another_version and server is self._server:
            return "unknown"
        with self._reading(reply, "give its version") as body:
            return str(body["version"])

    async def _page(self, query: Callable[[Server], Mapping[str, Any]]) -> Page:
        reply = await self._call("get_hitl_details", {"dag_id": "~", "dag_run_id": "~"}, query)
        with self._reading(reply, "list requests") as page:
            snapshots = tuple(filter(None, map(read_snapshot, page["hitl_details"])))
            if skipped := len(page["hitl_details"]) - len(snapshots):
                log.warning("Skipped requests that do not say which task asks them", count=skipped)
            return Page(snapshots=snapshots, total=page["total_entries"])

    async def _call(
        self, operation: str, place: Mapping[str, object], query: Callable[[Server], Mapping[str, Any]] = lambda _: {}
    ) -> Reply:
        server = await self._known_server()
        reply = await self._get(server.path(operation, **place), query(server))
        if reply.suggests_another_version:
            await self._rediscover()
            if self.server != server and operation in self.server.paths:
                return await self._get(self.server.path(operation, **place), query(self.server))
        return reply

    async def _get(
        self,
        path: str,
        query: Mapping[str, Any] | None = None,
        *,
        person: UserKey | None = None,
        deadline: float = DEADLINE,
    ) -> Reply:
        async def send(token: str) -> Reply:
            async with self._reads:
                headers = _headers(token, person)
                return await self._wire.send("GET", path, query=query, headers=headers, deadline=deadline)

        reply = await send(token := await self._login.token())
        if await self._renewed_after(reply, token, person):
            return await send(await self._login.token())
        return reply

    async def _renewed_after(self, reply: Reply, token: str, person: UserKey | None) -> bool:
        # Without the plugin, Airflow gives 401 whatever the token.
        if person and reply.detail and not reply.from_plugin:
            return False
        return await self._login.renewed_after(reply, token)

    @contextmanager
    def _reading(self, reply: Reply, doing: str) -> Iterator[dict[str, Any]]:
        """Gives the body of a good reply. Any other, or one that proves malformed, is an AirflowError."""
        if reply.rejects_token and reply.body is not None:
            raise self._login.rejected()
        if reply.status == 403 and reply.detail:
            raise AirflowMisconfigured(f"The bot's Airflow account may not {doing}: give it the Viewer role or more")
        if reply.is_missing:
            raise AirflowUnavailable(f"Airflow found nothing when asked to {doing}: it may have just been deleted")
        if reply.status != 200 or reply.body is None:
            raise reply.unavailable(doing)
        try:
            yield reply.body
        except MALFORMED:
            raise reply.unavailable(doing) from None


def _tags_of(dag: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(tag["name"] for tag in dag["tags"])


def _place(path: TaskPath) -> dict[str, object]:
    return {"dag_id": path.dag_id, "dag_run_id": path.run_id, "task_id": path.task_id, "map_index": path.map_index}


def _region(path: TaskPath) -> dict[str, object]:
    return dict(zip(("region_id", "region_index"), path.region or (), strict=False))


def _headers(token: str, person: UserKey | None) -> dict[str, str]:
    if person is None:
        return {"Authorization": f"Bearer {token}"}
    kind, value = person
    return {"Authorization": f"{AUTH_SCHEME} {token}", PERSON_HEADER: f"{kind}:{quote(value, safe='')}"}
