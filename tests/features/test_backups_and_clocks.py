"""An older backup, the wrong Airflow, another Airflow's bot, and a clock that is set."""

from copy import copy
from dataclasses import replace

import pytest

from tests.support.fake_airflow import FakeAirflow, notifier, param
from tests.support.world import MANAGERS, OPEN, story

TWO = replace(MANAGERS, approvals=2)


@story()
async def test_after_a_restore_each_request_has_one_card_and_none_has_dead_buttons(world):
    world.ask_index(0)
    await world.answerable_card(subject="Before the backup")
    backup = world.back_up()
    world.ask_index(1)
    ending = [world.ask_index(2), world.airflow.ask(subject="Ends while down")]
    await world.answerable_card(subject="Still waiting")
    before = {message: list(message.replies) for message in world.messages()}
    await world.restore(backup)
    for task in ending:
        task.answer_in_ui("Reject")
    await world.start()
    await world.settle()
    assert {message: message.replies for message in world.messages()} == before
    assert world.shown().count("Rejected by admin") == 2
    assert "2 waiting · 1 rejected" in world.shown()


@pytest.mark.parametrize("amount_after", [None, "2"], ids=["withdrawn", "changed"])
@story(TWO)
async def test_a_restore_brings_back_no_withdrawn_vote(world, amount_after):
    task, card = await world.answerable_card(params={"amount": param(0, type="integer")})
    await world.vote(world.approver, card, entries={"amount": "1"})
    backup, as_it_was = world.back_up(), card.copy()
    await world.vote(world.approver, card, "Withdraw my vote")
    if amount_after:
        await world.vote(world.approver, card, entries={"amount": amount_after})
    await world.restore(backup)
    await world.take_over()
    await world.vote(world.second, as_it_was, "Approve too")
    assert task.patches == [] and card.buttons == OPEN
    assert "Vote again" in world.told(world.approver)[-1]


@story(TWO)
async def test_a_restore_brings_back_no_withdrawn_vote_on_an_index_with_no_card(world):
    task = world.ask_index(25)
    parent = await world.card()
    await world.approve_all(world.approver, parent)
    await world.settle()
    backup = world.back_up()
    await world.approver.click(parent, "Answer one by one…")
    await world.vote(world.approver, await world.approver.wait_for_modal(), "Withdraw my vote")
    await world.restore(backup)
    await world.take_over()
    await world.approve_all(world.second, parent)
    await world.settle()
    assert task.patches == [] and "1 with votes" in parent.text


@story(TWO)
async def test_a_restore_keeps_the_votes_that_the_card_still_shows(world):
    task, card = await world.answerable_card()
    await world.vote(world.approver, card)
    await world.restore(world.back_up())
    await world.take_over()
    await world.vote(world.second, card, "Approve too")
    assert task.answer


@story(TWO)
async def test_after_a_restore_a_card_stops_showing_a_vote_that_was_lost(world):
    _, card = await world.answerable_card()
    backup = world.back_up()
    await world.vote(world.approver, card)
    await world.restore(backup)
    await world.take_over()
    await world.settle()
    assert card.buttons == OPEN


@pytest.mark.parametrize("mode", ["bot", "person"])
@story(TWO, replicas=0)
async def test_after_a_restore_the_card_and_the_audit_still_name_who_approved(world, mode):
    world.routing = replace(world.routing, answer_as=mode)
    await world.start()
    _, card = await world.answerable_card()
    backup = world.back_up()
    await world.vote(world.approver, card)
    await world.vote(world.second, card, "Approve too")
    closed = card.text
    await world.restore(backup)
    await world.take_over()
    await world.settle()
    assert "in Slack" in closed and card.text == closed
    assert [(each.result, each.slack_user) for each in await world.audit()] == [("answered", "U0SECOND")]


@pytest.mark.parametrize("has_the_same_run", [False, True])
@story(TWO)
async def test_a_minute_against_the_wrong_airflow_loses_no_vote_and_no_answer(world, has_the_same_run):
    _, voted = await world.answerable_card(subject="Voted", run_id="daily")
    task, answered = await world.answerable_card(subject="Answered meanwhile")
    await world.vote(world.approver, voted)
    right, world.airflow = world.airflow, FakeAirflow("3.3.2", world.now)
    if has_the_same_run:
        world.airflow.ask(run_id="daily")
    await world.restart()
    await world.settle(60)
    task.answer_in_ui()
    world.airflow = right
    await world.restart()
    await world.settle()
    assert "1 of 2" in voted.text and "Approved by admin" in answered.text


@pytest.mark.parametrize("has_the_same_run", [False, True])
@story(version="3.4.1")
async def test_the_bot_of_another_airflow_leaves_our_cards_and_parents_alone(world, has_the_same_run):
    world.ask_index(0)
    await world.answerable_card(run_id="daily")
    ours = [each for message in world.messages() for each in (message, *message.replies)]
    edits = [each.edits for each in ours]
    await world.lose_database()
    world.airflow = FakeAirflow("3.4.1", world.now)
    if has_the_same_run:
        world.ask_index(0)
        world.airflow.ask(run_id="daily")
    await world.start()
    await world.settle(120)
    assert [each.edits for each in ours] == edits
    assert len(world.messages()) == (4 if has_the_same_run else 2)


@story()
async def test_the_bot_of_a_cloned_airflow_does_not_take_over_the_card_that_its_hand_off_names(world):
    _, card = await world.answerable_card(handoff=notifier("#approvals", world.link_message()))
    edits = card.edits
    await world.lose_database()
    world.airflow, world.airflow_url = copy(world.airflow), "http://staging.test"
    await world.start()
    await world.settle()
    assert card.edits == edits and len(world.messages()) == 2


@story()
async def test_a_card_that_something_else_closed_is_opened_again(world):
    _, card = await world.answerable_card()
    closed = {"channel": card.channel, "ts": card.ts, "text": "Closed"}
    world.slack.call("chat.update", closed, world.slack.app.bot_token)
    await world.settle(70)
    assert card.buttons == OPEN


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("step", [-3_600, 15, 3_600])
@story()
async def test_setting_the_clock_neither_skips_the_hold_nor_swallows_a_click(world, step, restarts):
    task = world.airflow.ask()
    card = await world.card()
    world.clock_error = step
    if restarts:
        await world.restart()
    await world.approver.click(card, "Approve")
    await world.settle(15)
    assert (task.state, task.failure) == ("success", None)


@pytest.mark.parametrize("error", [-3_600, 3_600])
@story()
async def test_a_wrong_clock_neither_doubles_nor_delays_a_post_whose_reply_was_lost(world, error):
    world.clock_error = max(error, 0)
    world.slack.drop_reply("chat.postMessage")
    task = world.airflow.ask()
    card = await world.card()
    world.clock_error = error
    await world.settle(10)
    task.answer_in_ui()
    await world.settle(10)
    assert world.messages() == [card] and "Approved" in card.text


@story()
async def test_a_restore_does_not_send_a_click_that_its_author_was_told_was_dropped(world):
    task, card = await world.answerable_card()
    world.airflow.down = True
    await world.vote(world.approver, card)
    backup = world.back_up()
    await world.until(lambda: world.told(world.approver), timeout=900, every=5)
    assert "dropped" in world.told(world.approver)[0]
    world.airflow.down = False
    await world.settle(600)
    await world.restore(backup)
    await world.take_over()
    await world.settle(60)
    assert task.patches == []


@story(TWO)
async def test_a_restore_does_not_replay_a_queued_vote_that_was_withdrawn(world):
    _, card = await world.answerable_card()
    world.airflow.down = True
    await world.vote(world.approver, card)
    backup = world.back_up()
    world.airflow.down = False
    await world.until(lambda: "1 of 2" in card.text and "Withdraw my vote" in card.buttons)
    await world.vote(world.approver, card, "Withdraw my vote")
    await world.restore(backup)
    await world.take_over()
    await world.settle(60)
    assert card.buttons == OPEN


@story(TWO)
async def test_a_backup_taken_before_the_card_showed_a_vote_brings_back_no_withdrawn_vote(world):
    task, card = await world.answerable_card()
    backups = []
    world.leader.on_step = lambda name: name == "before chat.update" and backups.append(world.back_up())
    await world.vote(world.approver, card)
    world.leader.on_step = None
    await world.vote(world.approver, card, "Withdraw my vote")
    await world.restore(backups[-1])
    await world.take_over()
    await world.settle()
    await world.vote(world.second, card, card.buttons[0])
    assert task.patches == []


@story(replicas=0)
async def test_a_clock_that_was_ahead_does_not_double_cards_after_a_restore(world):
    world.clock_error = 3_600
    await world.start()
    await world.settle()
    backup = world.back_up()
    await world.answerable_card()
    await world.restore(backup)
    await world.take_over()
    await world.settle(60)
    assert len(world.messages()) == 1


@story()
async def test_a_clock_set_back_does_not_delay_the_correction_of_a_failed_task(world):
    task, card = await world.answerable_card()
    task.answer_in_ui()
    task._due = None
    await world.settle(5)
    world.clock_error = -3_600
    task.fail()
    await world.settle(700)
    assert "task failed" in card.text


@story(TWO)
async def test_a_restart_after_someone_deleted_a_card_keeps_its_vote(world):
    _, card = await world.answerable_card()
    await world.vote(world.approver, card)
    await world.living[0].stop()
    world.slack.delete_message(card)
    await world.start()
    await world.settle(120)
    assert "1 of 2" in (await world.card()).text


@story(TWO)
async def test_a_vote_lost_by_a_restore_is_announced(world):
    _, card = await world.answerable_card(params={"amount": param(0, type="integer")})
    backup = world.back_up()
    await world.vote(world.approver, card, entries={"amount": "1"})
    await world.restore(backup)
    await world.take_over()
    await world.settle(120)
    assert world.told(world.approver), "the vote went, unannounced"


@story()
async def test_an_answer_that_a_restore_lost_on_its_way_is_announced_and_the_buttons_return(world):
    _, card = await world.answerable_card()
    backup = world.back_up()
    world.airflow.down = True
    await world.vote(world.approver, card)
    await world.restore(backup)
    world.airflow.down = False
    await world.take_over()
    await world.settle()
    assert card.buttons == OPEN and "does not count" in world.told(world.approver)[0]


@story(replace(MANAGERS, approvals=2))
async def test_a_restored_backup_does_not_repeat_the_news_of_a_bypass(world):
    task, card = await world.answerable_card()
    backup = world.back_up()
    task.answer_in_ui("Approve")
    await world.until(lambda: card.replies)
    await world.settle()
    await world.restore(backup)
    await world.take_over()
    await world.settle(60)
    assert ["went round" in reply.text for reply in card.replies] == [True]
