"""What the fake Airflow and a real one must agree on, seen through the client."""

import asyncio
import time
import uuid
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.snapshot import Missing, Snapshot, TaskPath
from hitl_slack_bot.sources.airflow import AirflowClient, AnswerRefused, Password
from hitl_slack_bot.sources.hitl.client import HitlClient
from hitl_slack_bot.sources.hitl.runs import HitlRuns
from tests.support.fake_airflow import VERSIONS, FakeAirflow, param

HANDOFF = {"list": [1, None], "text": "2"}
HOLD = 10


class World:
    async def until(self, path, condition):
        for _ in range(240):
            if isinstance(found := await self.client.read(path), Snapshot) and condition(found):
                return found
            await self.pause(0.5)
        raise AssertionError(f"gave up waiting, at {found}")

    async def waiting(self, kind):
        path = TaskPath(dag_id=f"contract_{kind}", run_id=f"manual__+00:00_{uuid.uuid4().hex}", task_id="approve")
        self.start(kind, path)
        return await self.until(path, lambda found: found.waiting)

    async def ended(self, request):
        return await self.until(request.attempt.path, lambda found: found.state in ("success", "failed"))

    async def answer(self, request, option="Approve", **values):
        answer = Answer(options=(option,), values=values)
        return await self.client.answer(request.attempt, answer, person=None, audit={}, still_safe=lambda: True)

    async def refusal(self, request, option="Approve", **values):
        with pytest.raises(AnswerRefused) as refused:
            await self.answer(request, option, **values)
        return refused.value

    @property
    def release(self):
        return tuple(map(int, self.client.airflow.server.version.split(".")[:2]))


class Fake(World):
    def __init__(self, version):
        self.now = time.time()
        self.airflow = FakeAirflow(version, lambda: self.now)
        self.client = self.airflow.client("admin")

    def start(self, kind, path):
        arguments = {
            "plain": {"handoff": HANDOFF},
            "form": {"params": {"count": param(1, type="integer")}},
            "assigned": {"assignees": ["approver"]},
            "default": {"defaults": ["Approve"], "timeout": 15},
            "timeout": {"timeout": 15},
        }[kind]
        self.airflow.ask(
            **path.model_dump(exclude={"region"}), subject="Try 1", starter="admin", tags=["contract"], **arguments
        )

    def clear(self, path):
        self.airflow.tasks[path].clear(subject="Try 2")

    def set_paused(self, dag_id, paused):
        self.airflow.tags.setdefault(dag_id, ())
        (self.airflow.paused.add if paused else self.airflow.paused.discard)(dag_id)

    def await_failed_run(self, path):
        self.airflow.end_run(self.airflow.tasks[path], "failed")

    async def pause(self, seconds):
        self.now += seconds


class Real(World):
    def __init__(self, airflow):
        self.airflow = airflow
        self.client = HitlClient(AirflowClient(airflow.url, Password("admin", "admin")))

    def start(self, kind, path):
        self._call("POST", f"{path.dag_id}/dagRuns", {"dag_run_id": path.run_id, "logical_date": None})

    def clear(self, path):
        run = f"{path.dag_id}/dagRuns/{path.run_id}"
        # Cleared just as the scheduler ends its run, a task is left in the ended run and never starts.
        self.airflow.wait_for(lambda: self._call("GET", run)["state"] == "success", "the run to end")
        self._call("POST", f"{run}/clear", {"dry_run": False})

    def set_paused(self, dag_id, paused):
        self._call("PATCH", dag_id, {"is_paused": paused})

    def await_failed_run(self, path):
        run = f"{path.dag_id}/dagRuns/{path.run_id}"
        self.airflow.wait_for(lambda: self._call("GET", run)["state"] == "failed", "the run to fail")

    async def pause(self, seconds):
        await asyncio.sleep(seconds)

    def _call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.airflow.token('admin')}"}
        reply = httpx.request(method, f"{self.airflow.url}/api/v2/dags/{path}", json=body, headers=headers, timeout=30)
        return reply.raise_for_status().json()


@pytest.fixture
async def world(unopened):
    yield unopened
    await unopened.client.airflow.aclose()


class Contract:
    async def test_a_request_is_listed_answered_once_and_asked_anew_after_a_clear(self, world):
        first = await world.waiting("plain")
        client, path, created = world.client, first.attempt.path, first.attempt.created
        assert first.state == ("awaiting_input" if world.release >= (3, 3) else "deferred")
        assert client.airflow.server.renews_requests == (world.release >= (3, 4))
        listed = await client.waiting(limit=100, since=created, before=created + timedelta(microseconds=1))
        assert [found.attempt for found in listed.snapshots] == [first.attempt]
        assert (await client.waiting(limit=100, since=created, before=created)).total == 0
        value, pushed_at = await client.handoff(path)
        assert value == HANDOFF and pushed_at >= created
        assert (await client.airflow.starter(path), await client.airflow.tags(path.dag_id)) == ("admin", ("contract",))
        assert (await client.airflow.dags())[path.dag_id] == ("contract",)
        assert await client.airflow.account_id() == "admin"

        await world.pause(HOLD)
        response = await world.answer(first)
        assert (await world.refusal(first, "Reject")).status == 409
        ended = await world.ended(first)
        assert (ended.state, ended.response, response.by.id) == ("success", response, "admin")
        assert first.attempt in [found.attempt for found in (await client.recently_answered(20)).snapshots]

        world.clear(path)
        second = await world.until(path, lambda found: found.waiting)
        assert second.attempt.id != first.attempt.id
        assert await client.earlier_response(first.attempt) == (response if world.release >= (3, 2) else None)
        if world.release >= (3, 4):
            assert second.question.subject == "Try 2"
            assert (await world.refusal(first)).status == 409
        else:
            assert (second.question.subject, second.attempt.created) == ("Try 1", created)
        if world.release >= (3, 3):
            assert second.rendered_text == ("Try 2", "")

    async def test_what_does_not_exist_is_missing(self, world):
        path = TaskPath(dag_id="contract_plain", run_id="no such run?#%", task_id="approve")
        assert await world.client.read(path) == Missing(task_exists=False)
        assert await world.client.handoff(path) is None

    async def test_an_invalid_value_fails_the_task_before_3_4(self, world):
        request = await world.waiting("form")
        assert [(field.key, field.default) for field in request.question.params] == [("count", 1)]
        await world.pause(HOLD)
        if world.release >= (3, 3):
            assert (await world.refusal(request, "Maybe", count=1)).status == 400
        if world.release >= (3, 4):
            assert (await world.refusal(request, count="many")).status == 400
        else:
            await world.answer(request, count="many")
            assert (await world.ended(request)).state == "failed"

    async def test_even_an_admin_may_not_answer_for_an_assignee(self, world):
        request = await world.waiting("assigned")
        assert [user.id for user in request.assignees] == ["approver"]
        assert (await world.refusal(request)).code == "not_assigned"

    async def test_a_timeout_takes_the_default_or_fails_the_task(self, world):
        with_default, without = await asyncio.gather(world.waiting("default"), world.waiting("timeout"))
        ended = await world.ended(with_default)
        assert (ended.state, ended.response.answer.options, ended.response.by) == ("success", ("Approve",), None)
        assert (await world.refusal(with_default)).status == 409

        assert (await world.ended(without)).state == "failed"
        await self.check_failed_run(world, without.attempt)
        if world.release >= (3, 4):
            assert (await world.refusal(without)).status == 409
        else:
            await world.answer(without)
            late = await world.ended(without)
            assert (late.state, late.response.by.id) == ("failed", "admin")

    async def check_failed_run(self, world, attempt):
        runs, path = HitlRuns(world.client.airflow), attempt.path
        world.await_failed_run(path)
        status = await runs.status(run := (path.dag_id, path.run_id))
        assert (status.state, (await runs.ended(attempt.created, 0)).runs[run]) == ("failed", status)
        assert run not in (await runs.ended(datetime.fromtimestamp(status.ended_at + 1e-5, UTC), 0)).runs
        details = await runs.details(run)
        assert (details.failed, details.rejected, details.attempts) == ((path,), frozenset(), {attempt.id})

    async def test_paused_dags_are_listed_and_a_missing_run_is_deleted(self, world):
        runs = HitlRuns(world.client.airflow)
        for paused in (True, False):
            world.set_paused("contract_form", paused)
            dags, is_last = await runs.paused_dags(0)
            assert ("contract_form" in dags, is_last) == (paused, True)
        assert (await runs.status(("contract_plain", "no such run"))).state == "deleted"


class TestFake(Contract):
    @pytest.fixture(params=VERSIONS)
    def unopened(self, request):
        return Fake(request.param)


class TestReal(Contract):
    @pytest.fixture
    def unopened(self, airflow):
        return Real(airflow)
