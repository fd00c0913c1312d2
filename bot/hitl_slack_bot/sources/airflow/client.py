"""The calls that every source needs of an Airflow. None retries, except once after a new login or an upgrade."""

import asyncio
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import structlog
from async_lru import alru_cache

from hitl_slack.protocol import AUTH_SCHEME, CHECK_PATH, GUARD_PATH, PERSON_HEADER
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.snapshot import UNKNOWN_STARTER, TaskPath
from hitl_slack_bot.runtime.timing import monotonic
from hitl_slack_bot.sources.airflow import refusals
from hitl_slack_bot.sources.airflow.by_listing import ByListing
from hitl_slack_bot.sources.airflow.credentials import Credentials
from hitl_slack_bot.sources.airflow.discovery import Server, describe, not_airflow
from hitl_slack_bot.sources.airflow.errors import AirflowError, AirflowMisconfigured, AirflowUnavailable
from hitl_slack_bot.sources.airflow.http import CONCURRENT_READS, DEADLINE, Http, Reply
from hitl_slack_bot.sources.airflow.login import Login, claims
from hitl_slack_bot.sources.airflow.rows import MALFORMED

log = structlog.get_logger(__name__)

UserKey = tuple[str, str]
"""One of `hitl_slack.protocol.PERSON_KINDS`, and its value."""

# An API server builds its OpenAPI document when first asked for it.
_DISCOVERY_DEADLINE = 30.0
_REDISCOVER_AFTER = 60.0
_CACHE_SECONDS = 10.0
_ACCOUNT_CACHE_SECONDS = 600.0
_GUARD_CACHE_SECONDS = 60.0
_MOST_CACHED = 4_096


@dataclass(frozen=True)
class Permission:
    allowed: bool
    reason: str | None = None
    """unknown_user, inactive_user, ambiguous_user, no_permission or not_assigned."""
    user_id: str | None = None
    username: str | None = None
    email: str | None = None


class AirflowClient:
    def __init__(
        self,
        host: str,
        credentials: Credentials,
        *,
        deployment: str = "",
        ca_file: Path | str | None = None,
        transport: httpx.AsyncBaseTransport | None = None,
        clock: Callable[[], float] = monotonic,
    ) -> None:
        self.deployment = deployment
        self._http = Http(host, ca_file, transport)
        self._login = Login(credentials, self._http, clock)
        self._clock = clock
        # httpx slows down with the square of the requests queued in its pool, so they queue here.
        self._reads = asyncio.Semaphore(CONCURRENT_READS)
        self._server: Server | None = None
        self._discovered_at = -math.inf
        self.discover = alru_cache(ttl=0)(self._discover)
        self.by_listing = ByListing(lambda operation, place, query: self.call(operation, place, lambda _: query))
        self._starters = alru_cache(_MOST_CACHED, ttl=_CACHE_SECONDS)(self._starter)
        self.tags = alru_cache(_MOST_CACHED, ttl=_CACHE_SECONDS)(self._tags)
        self.account_id = alru_cache(ttl=_ACCOUNT_CACHE_SECONDS)(self._account_id)
        """The bot's own user, as `assigned_users` would name it."""
        self.routing = Routing()
        """Whose routes the plugin's guard is to hold."""
        self.is_guarded = alru_cache(ttl=_GUARD_CACHE_SECONDS)(self._is_guarded)
        """The plugin's guard runs, and holds this bot's routes."""

    async def aclose(self) -> None:
        await self._http.aclose()

    @property
    def server(self) -> Server:
        if self._server is None:
            raise AirflowUnavailable(f"Airflow at {self._http.host} has not been reached yet: check that it is up")
        return self._server

    async def check_upgrade(self) -> None:
        if self._server is None or await self._version(self._server) != self._server.version:
            await self.discover()

    async def starter(self, path: TaskPath) -> str | None:
        """None only if nobody started the run. UNKNOWN_STARTER if somebody may have, and Airflow does not say who."""
        return await self._starters(TaskPath(dag_id=path.dag_id, run_id=path.run_id, task_id=""))

    async def dags(self) -> dict[str, tuple[str, ...]]:
        """The tags of every DAG that the account can see."""
        found: dict[str, tuple[str, ...]] = {}
        query: dict[str, Any] = {"limit": 100, "offset": 0, "order_by": "dag_id"}
        while True:
            with self.reading(await self.call("get_dags", {}, lambda _: query), "list DAGs") as page:
                found |= {dag["dag_id"]: _tags_of(dag) for dag in page["dags"]}
                query["offset"] += len(page["dags"])
                if not page["dags"] or query["offset"] >= page["total_entries"]:
                    return found

    async def may_answer(self, person: UserKey, dag_id: str, assignee_ids: Iterable[str]) -> Permission:
        reply = await self.get(CHECK_PATH, {"dag_id": dag_id, "assignee": list(assignee_ids)}, person=person)
        if not reply.from_plugin and reply.status in (200, 401, 403, 404):
            # Airflow serves its web page at any unknown path. This raises if the page was a proxy's instead.
            await self.check_upgrade()
            raise refusals.plugin_missing()
        if reply.plugin_refusal and reply.status < 500:
            raise refusals.plugin_unwilling(reply)
        with self.reading(reply, "check who may answer") as verdict:
            user = verdict["user"] or {}
            return Permission(
                verdict["allowed"] is True, verdict["reason"], user.get("id"), user.get("username"), user.get("email")
            )

    async def held_routes(self, *, or_raise: bool = False) -> object:
        """The guard's copy of the routes. None if no guard serves this account, unless `or_raise` asks why not."""
        reply = await self._call_guard("GET")
        # Airflow serves its web page at any unknown path, and a hosted one's proxy may redirect to a sign-in page.
        is_missing = not reply.from_plugin and reply.status < 500 and reply.status not in (408, 429)
        if is_missing or reply.plugin_refusal == "wrong_caller":
            if or_raise:
                raise refusals.plugin_missing() if is_missing else refusals.plugin_unwilling(reply)
            return None
        with self.reading(reply, "give the guard's routes") as held:
            # Routes that the plugin cannot read come as null.
            return "unreadable" if held["routes"] is None else held["routes"]

    async def publish_routes(self) -> None:
        reply = await self._call_guard("PUT", {"routes": self.routing.for_guard})
        if reply.plugin_refusal and reply.status < 500:
            raise refusals.plugin_unwilling(reply)
        with self.reading(reply, "take the guard's routes"):
            self.is_guarded.cache_clear()

    async def _is_guarded(self) -> bool:
        return await self.held_routes() == self.routing.for_guard

    async def _call_guard(self, method: str, body: object = None) -> Reply:
        async def send(token: str) -> Reply:
            headers = {"Authorization": f"{AUTH_SCHEME} {token}"}
            return await self._http.send(method, GUARD_PATH, body=body, headers=headers)

        reply = await send(token := await self._login.token())
        if reply.plugin_refusal == "bad_token" and await self._login.renewed_after(reply, token):
            return await send(await self._login.token())
        return reply

    async def write(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any],
        body: object,
        person: UserKey | None,
        around: Callable[[], AbstractAsyncContextManager[object]] = nullcontext,
    ) -> Reply:
        """Sent again only after a refused login. `around` is entered for each send, and may raise to stop it."""

        async def send(token: str) -> Reply:
            async with around():
                return await self._http.send(method, path, query=query, body=body, headers=_headers(token, person))

        reply = await send(token := await self._login.token())
        if reply.status < 500 and await self._renewed_after(reply, token, person):
            reply = await send(await self._login.token())
        if reply.rejects_token and reply.detail and (person is None or reply.from_plugin):
            raise self._login.rejected()
        if reply.suggests_another_version:
            try:
                await self._rediscover()
            except AirflowError as error:
                log.warning("Could not look at Airflow's API again", error=str(error))
        return reply

    async def _starter(self, run: TaskPath) -> str | None:
        if run.is_addressable:
            reply = await self.call("get_dag_run", {"dag_id": run.dag_id, "dag_run_id": run.run_id})
        else:
            reply = await self.by_listing.run(run.dag_id, run.run_id)
        with self.reading(reply, "read a DAG run") as found:
            is_lost = found.get("triggered_by") == "operator" and not self.server.inherits_starter
            return found["triggering_user_name"] or (UNKNOWN_STARTER if is_lost else None)

    async def _tags(self, dag_id: str) -> tuple[str, ...]:
        with self.reading(await self.call("get_dag", {"dag_id": dag_id}), "read a DAG") as dag:
            return _tags_of(dag)

    async def _account_id(self) -> str | None:
        reply = await self.get("/ui/auth/me")
        if reply.status >= 500 or reply.status == 429:
            raise reply.unavailable("name the bot's account")
        if reply.status == 200 and reply.body and "id" in reply.body:
            return str(reply.body["id"])
        # Airflow 3.1 has no such call, but its own tokens name their user.
        token = claims(await self._login.token())
        user_id = token.get("user_id") or token.get("sub")
        return str(user_id) if user_id else None

    async def _discover(self) -> None:
        reply = await self.get("/openapi.json", deadline=_DISCOVERY_DEADLINE)
        # Once Airflow has been seen here, a 404 is a proxy's, while the API server restarts.
        if reply.status == 404 and self._server is None:
            raise not_airflow(self._http.host)
        with self.reading(reply, "describe its API") as document:
            server = describe(document, self._http.host)
        self._server = replace(server, version=await self._version(server))
        self._discovered_at = self._clock()

    async def _rediscover(self) -> None:
        # The document is large, so a call that keeps failing fetches it only now and then.
        stale = self._clock() - self._discovered_at >= _REDISCOVER_AFTER
        await (self.discover() if stale else self.check_upgrade())

    async def known_server(self) -> Server:
        if self._server is None:
            await self.discover()
        return self.server

    async def _version(self, server: Server) -> str:
        reply = await self.get(server.path("get_version"))
        if reply.suggests_another_version and server is self._server:
            return "unknown"
        with self.reading(reply, "give its version") as body:
            return str(body["version"])

    async def call(
        self, operation: str, place: Mapping[str, object], query: Callable[[Server], Mapping[str, Any]] = lambda _: {}
    ) -> Reply:
        server = await self.known_server()
        reply = await self.get(server.path(operation, **place), query(server))
        if reply.suggests_another_version:
            await self._rediscover()
            if self.server != server and operation in self.server.paths:
                return await self.get(self.server.path(operation, **place), query(self.server))
        return reply

    async def get(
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
                return await self._http.send("GET", path, query=query, headers=headers, deadline=deadline)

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
    def reading(self, reply: Reply, doing: str) -> Iterator[dict[str, Any]]:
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


def path_parameters(path: TaskPath) -> dict[str, object]:
    return {"dag_id": path.dag_id, "dag_run_id": path.run_id, "task_id": path.task_id, "map_index": path.map_index}


def region_query(path: TaskPath) -> dict[str, object]:
    return dict(zip(("region_id", "region_index"), path.region or (), strict=False))


def _headers(token: str, person: UserKey | None) -> dict[str, str]:
    if person is None:
        return {"Authorization": f"Bearer {token}"}
    kind, value = person
    return {"Authorization": f"{AUTH_SCHEME} {token}", PERSON_HEADER: f"{kind}:{quote(value, safe='')}"}
