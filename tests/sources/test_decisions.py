"""The decision XCom, who approved an earlier task, and the routes that the guard holds."""

import json

import pytest

from hitl_slack_bot.core.request import Who
from hitl_slack_bot.core.routes import Route
from hitl_slack_bot.sources.hitl.decisions import Decisions
from tests.support.fake_airflow import VERSIONS, Refusal
from tests.support.world import MANAGERS, story

TWO = Route(dags=("pay_*",), channel="#approvals", approvers=("@release-managers",), approvals=2)


def deciders(task):
    value = json.loads(task.decision) if isinstance(task.decision, str) else task.decision
    return value and [person["slack_user"] for person in value["people"]]


async def approve(world, **asked):
    task = world.airflow.ask(**asked)
    await world.approver.click(await world.card(), "Approve")
    await world.settle(90)
    return task


def approvers_of(world, task, *task_ids):
    return Decisions(world.airflow.client()).approvers_of(task.path, task_ids)


@story(answer_as="person")
async def test_with_the_plugin_the_decision_travels_in_the_answer(world):
    task = await approve(world)

    [person] = task.decision["people"]
    assert (person["email"], person["airflow_user"]) == ("approver@example.com", "approver")
    assert world.airflow.counts["create_xcom_entry"] == 0


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("lost_replies", [0, 1])
@story()
async def test_without_the_plugin_the_bot_writes_it(world, version, lost_replies):
    world.airflow.plugin, world.airflow.lose_replies = False, lost_replies
    task = await approve(world)

    assert deciders(task) == ["U0APPROVER"]
    assert [who.slack_user for who in await approvers_of(world, task, "approve")] == ["U0APPROVER"]


@story()
async def test_a_write_that_fails_is_tried_again(world):
    def overloaded(*_):
        del world.airflow._write_decision
        raise Refusal(503, "Busy")

    world.airflow.plugin, world.airflow._write_decision = False, overloaded

    assert deciders(await approve(world)) == ["U0APPROVER"]


@story()
async def test_an_answer_that_loses_the_race_is_never_named(world):
    world.airflow.plugin = False
    world.just_before("update_hitl_detail", lambda: next(iter(world.airflow.tasks.values())).answer_in_ui())
    task = await approve(world)

    assert (task.answered_by, task.decision) == ("admin", None)


@story()
async def test_an_account_that_may_not_write_xcoms_still_answers_and_who_did_cannot_be_told(world):
    world.airflow.plugin = world.airflow.users["bot"].may_write_xcoms = False
    task = await approve(world)

    assert (task.state, task.decision) == ("success", None)
    assert await approvers_of(world, task, "approve") is None


@story(replicas=0)
async def test_the_approvers_of_a_mapped_task_are_those_of_every_index(world):
    world.airflow.plugin = False
    world.airflow.ask(run_id="another", task_id="each").answer_in_ui(user="requester")
    tasks = [world.airflow.ask(run_id="r", task_id="each", map_index=n, defaults=["Approve"]) for n in range(120)]
    tasks[0].answer_in_ui("Reject", user="requester")
    tasks[1].time_out()
    tasks[2].skip()
    for task in tasks[3:-1]:
        task.answer_in_ui(user="admin")
    assert await approvers_of(world, tasks[0], "each") is None

    tasks[-1].answer_in_ui(user="approver")

    assert await approvers_of(world, tasks[0], "each") == (Who(airflow_user="admin"), Who(airflow_user="approver"))
    assert await approvers_of(world, tasks[0], "each", "misspelt") is None


@story(Route(dags=("pay_test",), channel="#deploys"), TWO, MANAGERS)
async def test_the_guard_is_given_the_routes_as_soon_as_it_runs(world):
    airflow = world.living[0].app.deployments[""].client
    world.airflow.plugin, world.airflow.guarded_routes = False, []
    await world.settle(90)
    assert not await airflow.is_guarded()

    world.airflow.plugin = True
    await world.settle(90)

    assert world.airflow.guarded_routes == [
        {"dags": ["pay_test"]},
        {"dags": ["pay_*"], "rules": ["approvals"], "channel": "#approvals"},
    ]
    assert await airflow.is_guarded()
