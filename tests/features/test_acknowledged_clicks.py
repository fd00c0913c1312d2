"""Withdrawals and bulk answers that have to wait."""

from dataclasses import replace

import pytest

from tests.support.world import MANAGERS, TIMING, story

TWO = replace(MANAGERS, approvals=2)
IMPATIENT = replace(TIMING, clicks=2, watch=5, give_up=20)


@story(TWO)
async def test_a_withdrawal_overtakes_an_answer_that_waits_for_airflow(world):
    task, card = await world.answerable_card()
    await world.vote(world.approver, card)
    as_it_was = card.copy()
    world.airflow.down = True
    await world.vote(world.second, card, "Approve too")
    await world.approver.click(as_it_was, "Withdraw my vote")
    await world.until(lambda: "1 of 2" not in card.text, timeout=2)
    world.airflow.down = False
    await world.settle()
    assert task.patches == [] and "withdrawn" in world.told(world.second)[0]


@story(TWO)
async def test_a_withdrawal_during_the_last_read_stops_the_answer(world):
    task, card = await world.answerable_card()
    await world.vote(world.approver, card)
    world.airflow.delay = 0.5
    await world.second.click(card, "Approve too")
    await world.settle(0.2)
    await world.vote(world.approver, card, "Withdraw my vote")
    assert task.patches == [] and "withdrawn" in world.told(world.second)[0]


@story(TWO)
async def test_a_withdrawal_cancels_its_authors_vote_that_is_still_queued(world):
    task, card = await world.answerable_card()
    await world.vote(world.approver, card)
    as_it_was = card.copy()
    world.airflow.down = True
    await world.vote(world.second, as_it_was, "Approve too")
    await world.vote(world.second, as_it_was, "Withdraw my vote")
    world.airflow.down = False
    await world.settle()
    assert task.patches == [] and "1 of 2" in card.text


@story(TWO)
async def test_a_withdrawal_after_the_answer_left_is_told_that_it_may_be_too_late(world):
    _, card = await world.answerable_card()
    await world.vote(world.approver, card)
    as_it_was = card.copy()
    world.airflow.lose_replies = 1
    world.just_after("update_hitl_detail", lambda: setattr(world.airflow, "down", True))
    await world.vote(world.second, card, "Approve too")
    await world.vote(world.approver, as_it_was, "Withdraw my vote")
    assert "already been sent" in world.told(world.approver)[0]


@pytest.mark.parametrize(("label", "left"), [("Withdraw my vote", "Approve"), ("Approve too", "Open in Airflow")])
@story(TWO)
async def test_a_click_outlasts_any_time_with_no_bot(world, label, left):
    task, card = await world.answerable_card()
    await world.vote(world.approver, card)
    await (world.second if label == "Approve too" else world.approver).click(card, label)
    world.kill_all()
    await world.settle(3_600)
    await world.start()
    await world.settle()
    assert card.buttons[0] == left
    assert bool(task.answer) == (label == "Approve too")


@pytest.mark.parametrize("route", [MANAGERS, TWO], ids=["answers", "votes"])
@story(timing=IMPATIENT, replicas=0)
async def test_bulk_answers_wait_out_a_queue_and_a_restart(world, route):
    await world.restart(route)
    for run, count in enumerate([120, 10]):
        for index in range(count):
            world.airflow.ask(run_id=f"run{run}", map_index=index)
        await world.settle(15)
    world.airflow.delay = 1
    for parent in world.messages():
        await world.approve_all(world.approver, parent)
    await world.settle(25)
    await world.restart()
    await world.until(lambda: len(world.told(world.approver)) == 2, timeout=600, every=5)
    assert [record.result for record in await world.audit()] == ["answered" if route is MANAGERS else "voted"] * 130


@pytest.mark.parametrize("outage", [255, 280])
@story(timing=replace(TIMING, clicks=2, watch=5))
async def test_bulk_answers_are_not_dropped_after_airflow_is_back(world, outage):
    tasks = [world.ask_index(number) for number in range(100)]
    parent = await world.card("100 waiting")
    await world.settle(15)
    world.airflow.down = True
    await world.approve_all(world.approver, parent)
    await world.settle(outage)
    world.airflow.down, world.airflow.delay = False, 0.5
    await world.until(lambda: world.told(world.approver), timeout=900, every=5)
    assert sum(bool(task.answer) for task in tasks) == 100, world.told(world.approver)
