"""What came of an answer, and paused DAGs."""

import json
from dataclasses import replace

import pytest

from hitl_slack_bot.runtime.timing import Timing
from tests.support.fake_airflow import notifier
from tests.support.virtual_time import sqlite
from tests.support.world import MANAGERS, OPEN, story

TELLS_STARTER = replace(MANAGERS, notify_starter=True)
PEOPLE = {"U0REQUESTER": "requester"}
FOLLOWING = ("get_dag_runs", "get_dag_run", "get_dags", "get_task_instances", "get_hitl_detail")


async def approved(world, **asked):
    task, card = await world.answerable_card(**asked)
    await world.vote(world.approver, card)
    return task, card


def notified(world):
    return [each.who for each in world.slack.notifications]


def calls(world):
    return sum(world.airflow.counts[operation] for operation in FOLLOWING)


@story()
async def test_a_card_follows_its_run_to_success_and_notifies_nobody(world):
    task, card = await approved(world)
    assert "The run is still running" in card.text
    world.airflow.end_run(task)
    await world.until(lambda: "The run succeeded" in card.text)
    await world.settle()
    before = len(world.writes()), calls(world)
    await world.settle(300)
    assert (card.replies, notified(world), (len(world.writes()), calls(world))) == ([], [], before)


@story(replace(MANAGERS, approvals=2))
async def test_a_failure_names_the_task_and_mentions_the_approvers_once(world):
    task, card = await approved(world, run_id="friday")
    await world.vote(world.second, card, "Approve too")
    world.airflow.end_run(task, failed_at="rollout")
    await world.until(lambda: "The run failed at rollout" in card.text)
    assert card.buttons == ["Open the log", "Open in Airflow"]
    assert '/dags/report/runs/friday/tasks/rollout"' in json.dumps(card.blocks)
    await world.restart()
    world.airflow.resume_run(task)
    await world.until(lambda: "still running" in card.text)
    world.airflow.end_run(task, failed_at="verify")
    await world.until(lambda: "failed at verify" in card.text)
    world.airflow.resume_run(task)
    world.airflow.end_run(task)
    await world.until(lambda: "The run succeeded" in card.text)
    assert (len(card.replies), sorted(notified(world))) == (1, sorted([world.approver.id, world.second.id]))


@story(people={"second-approver@example.com": "second-approver"})
async def test_a_run_that_fails_while_no_bot_runs_is_reported_to_whoever_approved_in_airflow(world):
    task, card = await world.answerable_card()
    world.kill_all()
    task.answer_in_ui(user="second-approver")
    await world.settle(5)
    world.airflow.end_run(task, failed_at="rollout")
    await world.take_over()
    await world.until(lambda: card.replies)
    assert ("failed at rollout" in card.text, notified(world)) == (True, [world.second.id])


@story(TELLS_STARTER, people=PEOPLE)
async def test_a_restored_backup_tells_nobody_of_a_failure_again(world):
    task, card = await approved(world, starter="requester")
    backup = world.back_up()
    world.airflow.end_run(task, failed_at="rollout")
    await world.settle()
    told = notified(world)
    await world.restore(backup)
    await world.take_over()
    await world.settle(60)
    assert (len(card.replies), notified(world), await world.store.messages.count_queued()) == (1, told, 0)


@story(TELLS_STARTER, people=PEOPLE)
async def test_the_starter_hears_once_how_the_run_ended(world):
    await approved(world, starter="requester", run_id="friday", subject="First?")
    task, _ = await approved(world, run_id="friday", task_id="again", subject="Second?")
    world.airflow.end_run(task)
    await world.settle()
    told = world.told(world.requester)
    assert ["run friday of report" in text for text in told] == [True] * 3
    assert sum("Your run friday of report succeeded." in text for text in told) == 1


@story()
async def test_a_run_that_a_reject_fails_is_not_news(world):
    first, card = await approved(world, run_id="friday", subject="First?")
    second, rejected = await world.answerable_card(run_id="friday", task_id="legal", subject="Second?")
    await world.vote(world.second, rejected, "Reject")
    second.fail()
    world.airflow.end_run(first, "failed")
    await world.until(lambda: "The run was stopped" in card.text)
    await world.settle()
    assert ("legal" in card.text, "The run" in rejected.text, notified(world)) == (False, False, [])


@story(replace(TELLS_STARTER, link_only=True), people=PEOPLE)
async def test_a_link_only_card_does_not_give_away_the_branch_even_under_a_laxer_route(world):
    task, card = await world.answerable_card(options=["sell", "hold"], body="Salaries", starter="requester")
    task.answer_in_ui("sell", user="requester")
    await world.settle()
    await world.restart(TELLS_STARTER)
    world.airflow.end_run(task, failed_at="sell")
    await world.until(lambda: "The run failed" in card.text and card.replies)
    await world.settle()
    written = str([call.params for call in world.writes()])
    assert ("sell" in written, "Salaries" in written) == (False, False)


@story()
async def test_those_who_approved_an_attempt_that_was_cleared_are_not_blamed_for_the_next(world):
    task, old = await approved(world)
    task.clear(subject="Again?")
    new = await world.card("Again?")
    await world.vote(world.second, new)
    world.airflow.end_run(task, failed_at="rollout")
    await world.settle()
    assert ("The run" in old.text, "failed at rollout" in new.text) == (False, True)
    assert notified(world) == [world.second.id]


@story()
async def test_a_deleted_run_is_no_longer_followed(world):
    task, card = await approved(world)
    world.airflow.delete_run(task)
    await world.until(lambda: "The run was deleted" in card.text)
    await world.settle()
    before = calls(world)
    await world.settle(120)
    assert calls(world) == before


@story()
async def test_a_run_whose_id_has_a_slash_is_followed_too(world):
    task, card = await world.answerable_card(run_id="a/b")
    other = world.airflow.ask(run_id="other")
    world.airflow.end_run(other, failed_at="elsewhere")
    task.answer_in_ui()
    await world.settle()
    world.airflow.end_run(task, failed_at="rollout")
    await world.until(lambda: "failed at rollout" in card.text)


@story()
async def test_a_request_that_an_earlier_release_closed_is_left_alone(world):
    task, card = await approved(world)
    world.kill_all()
    await world.settle(1)
    sqlite.execute("UPDATE hitl_slack_requests SET data = json_remove(data, '$.run', '$.paused')")
    sqlite.commit()
    world.airflow.end_run(task, failed_at="rollout")
    before = len(world.writes())
    await world.take_over()
    await world.settle(120)
    assert (len(world.writes()), card.replies) == (before, [])


@story()
async def test_a_mapped_task_reports_once_on_its_parent(world):
    tasks = [world.ask_index(number) for number in range(3)]
    parent = await world.card("3 requests")
    await world.settle(15)
    cards = sorted(parent.replies, key=lambda card: card.text)
    await world.vote(world.approver, cards[0], "Reject")
    await world.vote(world.approver, cards[1])
    await world.vote(world.second, cards[2])
    before = len(world.writes())
    world.airflow.end_run(tasks[0], failed_at="rollout")
    await world.settle(60)
    assert ("The run failed at rollout" in parent.text, len(world.writes()) - before) == (True, 2)
    assert sorted(notified(world)) == sorted([world.approver.id, world.second.id])


@story()
async def test_a_card_says_that_its_dag_is_paused_before_and_after_the_answer(world):
    world.airflow.tags |= {f"idle_{number}": () for number in range(150)}
    world.airflow.paused |= {"report", *world.airflow.tags}
    _, card = await world.answerable_card()
    await world.until(lambda: "is paused" in card.text)
    assert card.buttons == OPEN
    await world.vote(world.approver, card)
    assert ("Approved" in card.text, "is paused" in card.text, "running" in card.text) == (True, True, False)
    await world.restart()
    world.airflow.paused.remove("report")
    await world.until(lambda: "is paused" not in card.text and "still running" in card.text)


@story(timing=Timing(watch=5, clicks=5, due=5))
async def test_following_costs_the_same_for_many_runs_as_for_one(world):
    async def calls_a_minute():
        await world.settle(120)
        before = calls(world)
        await world.settle(300)
        return (calls(world) - before) / 5

    await approved(world)
    for_one = await calls_a_minute()
    tasks = [world.airflow.ask() for _ in range(350)]
    await world.until(lambda: len(world.messages()) == 351, every=5)
    for task in tasks:
        task.answer_in_ui()
    assert await calls_a_minute() <= for_one + 1 <= 13
    await world.restart()
    for task in tasks:
        world.airflow.end_run(task)
    await world.settle(60)
    assert world.shown().count("The run succeeded") == 350


@story(rate_limits=True, timing=Timing(clicks=5, due=5))
async def test_news_of_runs_leaves_slacks_budget_to_new_cards(world):
    tasks = [world.airflow.ask() for _ in range(100)]
    await world.until(lambda: len(world.messages()) == 100, timeout=300, every=5)
    for task in tasks:
        task.answer_in_ui()
    await world.settle(240)
    links = []
    for _ in range(30):
        links.append(world.link_message("#deploys"))
        await world.settle(1)
    for task in tasks:
        world.airflow.end_run(task)
    await world.until(lambda: world.shown().count("succeeded") > 10, every=1)
    before = world.shown().count("succeeded")
    for link in links:
        world.airflow.ask(handoff=notifier("#deploys", link))
    await world.until(lambda: all(card.buttons for card in world.messages("#deploys")))
    assert world.shown().count("succeeded") - before <= 2
    await world.until(lambda: world.shown().count("succeeded") == 100, timeout=600, every=5)


@story()
async def test_a_task_that_cannot_resume_is_not_read_until_its_dag_is_unpaused(world):
    world.airflow.paused.add("report")
    task, card = await world.answerable_card()
    task.answer_in_ui()
    task.hold()
    await world.settle(180)
    before = world.airflow.counts["get_hitl_detail"]
    await world.settle(600)
    assert world.airflow.counts["get_hitl_detail"] == before
    world.airflow.paused.clear()
    task.fail()
    world.airflow.end_run(task, "failed")
    await world.until(lambda: "The task failed" in card.text and "The run failed" in card.text)


@story(replace(MANAGERS, channel="#nowhere"))
async def test_news_of_a_pause_does_not_move_a_queued_card_to_the_back(world):
    world.airflow.ask()
    await world.settle()
    before = await world.store.messages.queued()
    world.airflow.paused.add("report")
    await world.settle()
    assert (await world.store.requests.get(before[0].id)).paused
    assert await world.store.messages.queued() == before


@story()
async def test_an_approval_that_was_cleared_takes_no_credit_for_a_run_that_succeeds_after_a_reject(world):
    task, old = await approved(world)
    task.clear(subject="Again?")
    await world.vote(world.second, await world.card("Again?"), "Reject")
    world.airflow.end_run(task)
    await world.settle()
    assert "The run" not in old.text


@story(replace(TELLS_STARTER, tasks=("choose",), link_only=True), TELLS_STARTER, people=PEOPLE)
async def test_no_other_card_of_the_run_gives_away_a_link_only_branch(world):
    _, card = await approved(world, run_id="friday", starter="requester", subject="Start?")
    task, _ = await world.answerable_card(run_id="friday", task_id="choose", options=["sell", "hold"], subject="Which?")
    task.answer_in_ui("sell")
    await world.settle()
    await world.restart()
    world.airflow.end_run(task, failed_at="sell")
    await world.until(lambda: "The run failed" in card.text and card.replies)
    await world.settle()
    assert "sell" not in str([call.params for call in world.writes()])


@story(replace(MANAGERS, tags=("secret",), link_only=True), MANAGERS)
async def test_a_failure_is_reported_by_the_tags_that_the_dag_has_then(world):
    task, card = await approved(world)
    world.airflow.tags["report"] = ("secret",)
    await world.settle(300)
    world.airflow.end_run(task, failed_at="rollout")
    await world.until(lambda: "The run failed" in card.text and card.replies)
    assert "rollout" not in str([call.params for call in world.writes()])


@story()
async def test_approvers_hear_of_a_run_that_an_unanswered_index_failed(world):
    tasks = [world.ask_index(number) for number in range(2)]
    parent = await world.card("2 requests")
    await world.settle(15)
    await world.vote(world.approver, min(parent.replies, key=lambda card: card.text))
    tasks[1].fail()
    world.airflow.end_run(tasks[1], "failed")
    await world.settle(60)
    assert ("The run failed" in parent.text, notified(world)) == (True, [world.approver.id])


@pytest.mark.parametrize("where", ["slack", "airflow"])
@story(TELLS_STARTER, people=PEOPLE | {"second-approver@example.com": "second-approver"})
async def test_when_the_asking_task_fails_its_approver_hears_once_and_the_starter_hears_the_end(world, where):
    task, card = await world.answerable_card(run_id="friday", starter="requester")
    if where == "slack":
        world.just_after("update_hitl_detail", task.hold)
        await world.vote(world.second, card)
    else:
        task.answer_in_ui(user="second-approver")
        task.hold()
        await world.settle()
    task.fail()
    world.airflow.end_run(task, "failed")
    await world.settle(60)
    assert [world.second.id in str(reply.blocks) for reply in card.replies] == [True]
    assert sum("Your run friday of report failed." in text for text in world.told(world.requester)) == 1
