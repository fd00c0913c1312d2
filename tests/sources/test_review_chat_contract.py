"""What the fake review chat and a real one must agree on, seen through the client."""

import asyncio
import time

import pytest

from hitl_slack_bot.core.question import APPROVE, CHANGES, REJECT
from hitl_slack_bot.core.snapshot import TaskPath
from hitl_slack_bot.sources.airflow import AirflowClient, AnswerRefused, Password
from hitl_slack_bot.sources.review_chat.client import ChatClient
from hitl_slack_bot.sources.review_chat.rows import without_secrets
from tests.support.airflow import AI_DAGS, PARTNER_API_KEY
from tests.support.fake_airflow import FakeAirflow


class World:
    async def until(self, read, condition):
        for _ in range(400):
            if (found := await read(self.path)) and condition(found):
                return found
            await self.pause(0.3)
        raise AssertionError("gave up waiting")

    async def draft(self, number):
        return await self.until(self.client.chat, lambda chat: chat.session.latest == number)

    async def ended(self):
        return (await self.until(self.client.task, lambda task: task.state in ("success", "failed"))).state

    async def answer(self, option, user="admin", **body):
        await self.clients[user].answer(self.path, option, body, person=None, still_safe=lambda: True)

    async def refusal(self, *answer, **body):
        with pytest.raises(AnswerRefused) as refused:
            await self.answer(*answer, **body)
        return refused.value.status

    @property
    def client(self):
        return self.clients["viewer"]


class Fake(World):
    def __init__(self):
        self.now = time.time()
        self.airflow = FakeAirflow(now=lambda: self.now)
        self.airflow.provider, self.airflow.secrets = True, [PARTNER_API_KEY]
        self.clients = {user: ChatClient(self.airflow.client(user).airflow) for user in ("admin", "viewer")}

    def start(self, kind):
        prompt = f"Use {PARTNER_API_KEY} to draft a reply" if kind == "secret" else "Draft a reply"
        self.path = self.airflow.review(prompt=prompt, limit=2).path

    async def pause(self, seconds):
        self.now += seconds


class Real(World):
    def __init__(self, airflow):
        self.airflow = airflow
        self.clients = {
            user: ChatClient(AirflowClient(airflow.url, Password(user, user))) for user in ("admin", "viewer")
        }

    def start(self, kind):
        run = self.airflow.trigger(f"chat_{kind}")
        self.path = TaskPath(dag_id=run.dag_id, run_id=run.run_id, task_id="reply")

    async def pause(self, seconds):
        await asyncio.sleep(seconds)


@pytest.fixture
async def world(unopened):
    yield unopened
    for client in unopened.clients.values():
        await client.airflow.aclose()


class Contract:
    async def test_a_session_is_listed_revised_and_fails_on_feedback_past_its_limit(self, world):
        async def changed_at():
            changes, _ = await client.changes(await client.oldest_active_run(), limit=100, offset=0)
            return next(change.at for change in changes if change.path.run_id == path.run_id)

        world.start("plain")
        client, path = world.client, world.path
        assert await client.is_installed()
        assert await client.chat(path.but(run_id="unknown")) is None
        first = (await world.draft(1)).session
        assert (first.status, first.limit, first.feedback) == ("waiting", 2, {})
        task, written = await client.task(path), await changed_at()
        assert task.queued <= written and task.attempt.id in await client.running(path.dag_id, path.task_id)
        assert (await world.refusal(APPROVE, "viewer"), await world.refusal(CHANGES, feedback=" ")) == (403, 400)

        await world.answer(CHANGES, feedback="Shorter.")
        second = (await world.draft(2)).session
        assert (second.status, second.feedback, sorted(second.drafts)) == ("waiting", {1: "Shorter."}, [1, 2])
        assert await changed_at() > written and (await client.task(path)).attempt == task.attempt

        await world.answer(CHANGES, feedback="Shorter still.")
        assert await world.ended() == "failed"
        assert (await client.chat(path)).session.option_on(2) == CHANGES
        assert await world.refusal(APPROVE) == 409

    async def test_the_prompts_secret_can_be_found_and_reject_fails_the_task(self, world):
        world.start("secret")
        await world.draft(1)
        await world.answer(CHANGES, feedback=f"Leave {PARTNER_API_KEY} out.")
        chat = await world.draft(2)
        assert without_secrets(chat, await world.client.task(world.path)).feedback == {1: "Leave *** out."}

        await world.answer(REJECT)
        assert (await world.ended(), (await world.client.chat(world.path)).session.status) == ("failed", "rejected")


class TestFake(Contract):
    @pytest.fixture
    def unopened(self):
        return Fake()


@pytest.mark.skipif(not AI_DAGS, reason="this Airflow is installed without the common-ai provider")
class TestReal(Contract):
    @pytest.fixture
    def unopened(self, airflow):
        return Real(airflow)
