"""Crashes, replicas and lost replies.

These stories mostly wait, for the hold or for a lease, so several run side by side. Each has its own sandbox and bots,
and a DAG that only its route matches.
"""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest
import pytest_asyncio

from hitl_slack_demo.sandbox import Sandbox
from hitl_slack_demo.sandbox.model import Person
from tests.end_to_end.relay import Relay
from tests.end_to_end.stage import Stage

pytestmark = pytest.mark.asyncio(loop_scope="module")

AT_ONCE = 4
TAKEOVER = 30
STORIES = {}


class Lane(Stage):
    def __init__(self, airflow, sandbox, folder, *, relay, dag_id, postgres):
        super().__init__(airflow, sandbox, folder)
        self.relay, self.dag_id, self.postgres = relay, dag_id, postgres

    async def start(self, **settings):
        routes = f'[[route]]\ndags = "{self.dag_id}"\nchannel = "#approvals"\napprovers = ["everyone"]'
        return await self.start_bot(self.relay.url, routes, **settings)

    async def replicas(self):
        """The leader and a follower, on PostgreSQL."""
        url = await asyncio.to_thread(self.postgres.new_database)
        leader = await self.start(HITL_SLACK_DATABASE_URL=url)
        await leader.logged("leading")
        return leader, await self.start(HITL_SLACK_DATABASE_URL=url)

    async def ask(self):
        task = (await self.trigger(self.dag_id)).task("ask")
        return task, await self.card(task)

    async def ends_approved_once(self, task, card):
        assert (await task.result())["chosen_options"] == ["Approve"]
        await self.closes(card, "Approved by")
        assert "in Slack" in card.text
        assert (len(self.relay.patches), self.cards(task)) == (1, [card])


@asynccontextmanager
async def lane(airflow, folder, turns, **more):
    async with Sandbox() as sandbox, Relay(airflow.url, turns=turns) as relay:
        stage = Lane(airflow, sandbox, folder, relay=relay, **more)
        try:
            yield stage
        finally:
            await asyncio.to_thread(stage.close)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def under_way(quiet_airflow, postgres, chosen_tests, tmp_path_factory):
    postgres.start()
    room = asyncio.Semaphore(AT_ONCE)
    # These bots know nothing of each other, and before 3.4 overlapping answers lock up an Airflow on SQLite.
    turns = asyncio.Lock()

    async def tell(name, dag_id):
        folder = tmp_path_factory.mktemp(dag_id)
        async with room, lane(quiet_airflow, folder, turns, dag_id=dag_id, postgres=postgres) as own:
            await STORIES[name](own)

    told = {item.name: asyncio.create_task(tell(item.name, f"lane_{n}")) for n, item in enumerate(chosen_tests)}
    yield told
    for task in told.values():
        task.cancel()
    await asyncio.gather(*told.values(), return_exceptions=True)


def side_by_side(story):
    STORIES[story.__name__] = story

    async def test(under_way):
        await under_way[story.__name__]

    return test


@side_by_side
async def test_another_replica_takes_over_from_a_killed_leader(stage):
    leader, follower = await stage.replicas()
    task, card = await stage.ask()
    leader.kill()
    began = time.monotonic()
    await follower.logged("leading", TAKEOVER)
    print(f"Took over from a killed leader in {time.monotonic() - began:.1f} s")
    await stage.approver.click(card, "Approve")
    await stage.ends_approved_once(task, card)


@side_by_side
async def test_a_frozen_leader_is_replaced_and_does_no_harm_when_it_wakes(stage):
    leader, follower = await stage.replicas()
    task, card = await stage.ask()
    await stage.approver.click(card, "Approve")
    leader.freeze()
    began = time.monotonic()
    await follower.logged("leading", TAKEOVER)
    print(f"Took over from a frozen leader in {time.monotonic() - began:.1f} s")
    await stage.closes(card, "Approved by")

    leader.wake()
    await leader.logged("no longer leading")
    await stage.ends_approved_once(task, card)
    assert [record["result"] for record in await stage.audit()] == ["answered"]


@side_by_side
async def test_an_acknowledged_click_survives_kill_9(stage):
    bot = await stage.start()
    task, card = await stage.ask()
    await stage.approver.click(card, "Approve")
    bot.kill()
    await bot.start()
    await stage.ends_approved_once(task, card)


@side_by_side
async def test_twenty_conflicting_clicks_on_two_replicas_give_one_answer_and_all_are_told(stage):
    people = [stage.slack.add_person(Person(f"U0CROWD{n:02}", f"Approver {n}")) for n in range(20)]
    stage.slack.channel("#approvals").members.update(each.id for each in people)
    clicks = {stage.sandbox.person(each.id): ("Approve", "Reject")[n % 2] for n, each in enumerate(people)}
    await stage.replicas()
    await stage.sandbox.connected(2)
    task, card = await stage.ask()

    await asyncio.gather(*(person.click(card.copy(), option) for person, option in clicks.items()))

    result = await task.result()
    await stage.closes(card, " in Slack · ")
    [winner] = [person for person in clicks if person.id in str(card.blocks)]
    assert result["chosen_options"] == [clicks.pop(winner)]
    for person in clicks:
        await stage.told(person, "Your answer was not used")
    assert [len(person.private_messages) for person in clicks] == [1] * 19
    assert (len(stage.relay.patches), stage.cards(task)) == (1, [card])


@side_by_side
async def test_a_lost_reply_is_settled_by_reading_back(stage):
    token = await asyncio.to_thread(stage.airflow.token, "answerbot")
    await stage.start(AIRFLOW_API_TOKEN=token, AIRFLOW_USERNAME=None, AIRFLOW_PASSWORD=None)
    task, card = await stage.ask()
    stage.relay.lose_replies = 1
    await stage.approver.click(card, "Approve")
    await stage.bot.logged("answer failed")
    await stage.ends_approved_once(task, card)


@side_by_side
async def test_after_a_lost_database_cards_are_found_again_and_none_is_doubled(stage):
    bot = await stage.start()
    (task, card), (meanwhile, its_card) = await asyncio.gather(stage.ask(), stage.ask())
    bot.kill()
    for file in stage.folder.glob("hitl-slack.db*"):
        file.unlink()
    await meanwhile.wait_until_answerable()
    await meanwhile.answer("Reject")

    await bot.start()
    await stage.closes(its_card, "Rejected by approver in Airflow")
    await stage.serves("/metrics", 'hitl_slack_waiting_requests{airflow=""} 1.0')
    await stage.approver.click(card, "Approve")
    await stage.ends_approved_once(task, card)
    assert len(stage.messages()) == 2


@side_by_side
async def test_sigterm_lets_an_answer_in_flight_land(stage):
    bot = await stage.start()
    task, card = await stage.ask()
    stage.relay.gate.clear()
    await stage.approver.click(card, "Approve")
    await stage.until(lambda: stage.relay.patches)

    bot.terminate()
    exit_code = asyncio.create_task(bot.exit_code(timeout=10))
    await stage.until(lambda: not stage.sandbox.sockets.connections)
    stage.relay.gate.set()
    assert (await exit_code, stage.errors()) == (0, [])

    await bot.start()
    await stage.ends_approved_once(task, card)
    assert [record["result"] for record in await stage.audit()] == ["answered"]


@side_by_side
async def test_two_processes_on_one_sqlite_file_act_as_one(stage):
    await asyncio.gather(stage.start(), stage.start())
    await stage.sandbox.connected(2)
    task, card = await stage.ask()
    people = (stage.approver, stage.second_approver, stage.requester, stage.viewer)
    await asyncio.gather(*(person.click(card.copy(), "Approve") for person in people))
    await stage.ends_approved_once(task, card)
    await stage.until(lambda: sum(len(person.private_messages) for person in people) == 3)
    assert sorted(len(bot.logs("leading")) for bot in stage.bots) == [0, 1]


@side_by_side
async def test_clicks_arrive_after_a_requested_reconnect_and_after_a_socket_dies_silently(stage):
    await stage.start()
    task, card = await stage.ask()
    sockets = stage.sandbox.sockets
    await sockets.request_reconnect()
    await stage.until(lambda: sockets.opened == 2 and len(sockets.connections) == 1)
    await stage.approver.click(card, "Open in Airflow")

    sockets.go_silent()
    began = time.monotonic()
    await stage.until(lambda: sockets.opened == 3 and len(sockets.connections) == 1)
    print(f"Replaced a silent socket in {time.monotonic() - began:.1f} s")
    await stage.approver.click(card, "Approve")
    await stage.ends_approved_once(task, card)
