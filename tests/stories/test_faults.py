"""Trouble on every side, with nothing lost, nothing doubled and the person told."""

import asyncio
import itertools
from dataclasses import replace

import pytest

from hitl_slack_bot.core.routes import Route
from hitl_slack_bot.slack import card as card_module
from hitl_slack_demo.sandbox import NotAcknowledged
from tests.support.fake_airflow import VERSIONS, notifier, param
from tests.support.virtual_time import sqlite
from tests.support.world import MANAGERS, OPEN, TIMING, story


@pytest.mark.parametrize("version", VERSIONS)
@story()
async def test_a_click_that_loses_to_airflows_ui_is_told_who_won(world, version):
    task, card = await world.answerable_card()
    world.just_before("update_hitl_detail", lambda: task.answer_in_ui("Reject"))
    await world.approver.click(card, "Approve")
    await world.settle()
    assert "Rejected by admin in Airflow" in card.text
    assert "Rejected by admin" in world.told(world.approver)[0]


@pytest.mark.parametrize("version", VERSIONS)
@story()
async def test_a_click_that_loses_to_the_timeout_is_not_shown_as_a_success(world, version):
    task, card = await world.answerable_card()
    world.just_before("update_hitl_detail", task.time_out)
    await world.approver.click(card, "Approve")
    await world.settle()
    assert "task failed" in card.text
    assert "task failed" in "".join([*world.told(world.approver), *(reply.text for reply in card.replies)])


@pytest.mark.parametrize("method", ["chat.postMessage", "chat.update"])
@pytest.mark.parametrize("trouble", ["lost reply", 429, 503])
@story()
async def test_slacks_failures_double_nothing(world, method, trouble):
    if trouble == "lost reply":
        world.slack.drop_reply(method, times=2)
    else:
        world.slack.fail(method, status=trouble, times=3)
    task = world.airflow.ask()
    card = await world.card()
    task.answer_in_ui()
    await world.settle(60)
    assert world.messages() == [card]
    assert "Approved" in card.text


@pytest.mark.parametrize(("trouble", "value"), [("down", True), ("proxy_status", 502), ("delay", 40)])
@story()
async def test_a_click_outlasts_a_short_outage_of_airflow_and_is_dropped_in_a_long_one(world, trouble, value):
    task, card = await world.answerable_card()
    usual = getattr(world.airflow, trouble)
    setattr(world.airflow, trouble, value)
    await world.approver.click(card, "Reject")
    await world.settle(360)
    assert "dropped" in world.told(world.approver)[0]
    await world.second.click(card, "Approve")
    await world.settle(60)
    setattr(world.airflow, trouble, usual)
    await world.settle(60)
    assert [patch.body["chosen_options"] for patch in task.patches] == [["Approve"]]


@story(version="3.1.8")
async def test_an_upgrade_underneath_is_discovered(world):
    _, before = await world.answerable_card(subject="Before")
    world.airflow.upgrade("3.4.1")
    world.airflow.expire_logins()
    task = world.airflow.ask(subject="After")
    await world.approver.click(await world.card("After"), "Approve")
    await world.settle()
    assert "request_created_at" in task.patches[0].body
    assert before.buttons == OPEN


@story()
async def test_requests_that_come_and_go_while_pages_are_read_all_end_up_right(world):
    tasks = []
    for number in range(330):
        tasks.append(world.airflow.ask(subject=f"Request {number}."))
        await asyncio.sleep(0.001)
    ending = iter(tasks[:120:3])
    world.airflow.before_call = lambda call: (
        call.operation == "get_hitl_details" and (t := next(ending, None)) and t.fail()
    )
    await world.settle(90)
    live = [card.blocks[0]["text"]["text"] for card in world.messages() if card.buttons == OPEN]
    assert sorted(live) == sorted(task.question["subject"] for task in tasks if task.state != "failed")


@story()
async def test_a_clear_that_changes_no_count_is_found_by_the_sweep(world):
    tasks = []
    for number in range(250):
        tasks.append(world.airflow.ask(subject=f"Request {number}."))
        await asyncio.sleep(0.001)
    await world.settle()
    tasks[120].clear()
    await world.settle(45)
    assert ["cleared" in card.text for card in world.messages() if "Request 120." in card.text] == [True, False]


@story(version="3.4.1")
async def test_each_question_of_one_attempt_gets_its_own_card(world):
    task, first = await world.answerable_card(subject="Step one?", handoff=notifier(approvers=["U0APPROVER"]))
    stale = first.copy()
    task.handoff = None
    world.airflow.after_call = lambda call: (
        call.operation == "update_hitl_detail" and task.ask_again(subject="Step two?")
    )
    await world.approver.click(first, "Approve")
    second = await world.card("Step two?")
    await world.approver.click(stale, "Approve")
    await world.second.click(second, "Approve")
    await world.settle()
    assert len(task.patches) == 1
    assert "Approved by" in first.text and "cleared" not in first.text
    assert second.buttons == OPEN


@story(replace(MANAGERS, remind_after=20))
async def test_after_a_lost_database_no_card_is_doubled_or_left_with_dead_buttons(world):
    names = ("Still waiting", "Answered", "Cleared", "Deleted")
    waiting, answered, cleared, deleted = (world.airflow.ask(subject=name) for name in names)
    for run in ("open", "ended"):
        indexes = [world.airflow.ask(run_id=run, task_id=run, map_index=n) for n in range(2)]
    await world.settle(40)
    before = {card: list(card.replies) for card in world.messages()}

    await world.lose_database()
    for task in (answered, *indexes):
        task.answer_in_ui()
    cleared.clear(start=False)
    deleted.delete()
    await world.start()
    await world.settle(90)

    assert {card: card.replies for card in world.messages()} == before
    assert "Approved by admin" in (await world.card("Answered")).text
    for text in ("Answered", "Cleared", "Deleted", "› ended"):
        card = await world.card(text)
        assert all(each.buttons in ([], ["Open in Airflow"]) for each in (card, *card.replies))
    assert "2 waiting" in (await world.card("open:")).text
    await world.approver.click(await world.card("Still waiting"), "Approve")
    await world.until(lambda: waiting.answer)


@story()
async def test_a_click_on_a_card_that_the_bot_cannot_trace_changes_nothing(world):
    task, card = await world.answerable_card()
    foreign = card.copy()
    foreign.blocks = [dict(block) for block in card.blocks]
    [buttons] = [block for block in foreign.blocks if block["type"] == "actions"]
    buttons["elements"] = [buttons["elements"][0] | {"value": "not ours"}]
    await world.approver.click(foreign, "Approve")
    await world.settle()
    assert task.patches == []
    assert "does not know this request" in world.told(world.approver)[0]


@story()
async def test_with_the_database_down_no_click_is_taken_as_stored(world):
    task, card = await world.answerable_card(subject="Plain")
    world.airflow.ask(subject="Form", params={"note": param("")})
    await world.second.click(await world.card("Form"), "Approve")
    form = await world.second.wait_for_modal()
    world.database_down = True
    with pytest.raises(NotAcknowledged):
        await world.approver.click(card, "Approve")
    await world.second.submit({"note": "kept"})
    await world.settle(60)
    assert "could not store" in world.told(world.approver)[0]
    assert "could not store" in world.second.modal.text and form.fields == {"note": "kept"}

    world.database_down = False
    await world.settle()
    assert task.patches == []
    await world.approver.click(card, "Approve")
    await world.until(lambda: task.answer)


@story()
async def test_a_request_that_cannot_be_parsed_or_drawn_stops_no_other(world, monkeypatch):
    def draw(text, **_):
        raise RuntimeError(text)

    monkeypatch.setattr(card_module, "markdown_blocks", draw)
    world.airflow.ask(subject=None, task_id="unreadable")
    world.airflow.ask(subject="Undrawable", body="text")
    world.airflow.ask(subject="Fine")
    assert (await world.card("Fine")).buttons == OPEN
    assert "Approve" in (await world.card("Undrawable")).buttons
    assert "cannot read this request" in (await world.card("unreadable")).text


@story()
async def test_when_slack_refuses_a_layout_a_plainer_card_goes_out_and_stays(world):
    world.slack.fail("chat.postMessage", "msg_blocks_too_long")
    _, card = await world.answerable_card(body="The details")
    assert "Show all" in card.buttons and "Approve" in card.buttons
    await world.settle(120)
    assert card.edits == 0


@story(replicas=2)
async def test_another_replica_takes_over_within_thirty_seconds(world):
    await world.until(lambda: world.leader)
    world.leader.kill()
    world.airflow.ask()
    await world.until(world.messages, timeout=30)


@pytest.mark.parametrize(
    "step", ["before chat.postMessage", "before chat.update", "after get_hitl_detail", "after commit"]
)
@story(replicas=2)
async def test_a_stalled_leader_that_wakes_does_no_harm(world, step):
    stalled = await world.until(lambda: world.leader)
    world.replicas.remove(stalled)
    stalled.on_step = lambda name: name == step and stalled.stall()
    task = world.airflow.ask()
    await world.approver.click(await world.card(), "Approve")
    await world.until(lambda: task.answer)
    await world.settle()
    assert stalled.stalled
    task.clear()
    await world.settle()
    stalled.on_step = None
    stalled.wake()
    world.replicas.append(stalled)
    await world.settle(60)
    assert len(task.patches) == 1
    first, second = world.messages()
    assert "Approved by" in first.text and second.buttons == OPEN


@story(version="3.4.1")
async def test_a_clean_stop_finishes_the_answer_in_flight_and_hands_over_at_once(world):
    task, card = await world.answerable_card()
    world.airflow.delay = 1
    await world.approver.click(card, "Approve")
    await world.until(lambda: task.patches, every=0.01)
    await world.leader.stop()
    assert [record.result for record in await world.audit()] == ["answered"]
    await world.start()
    await world.until(lambda: "Approved" in card.text, timeout=1)


@story(timing=replace(TIMING, keep_requests=600, watch=60, clicks=60, due=60, patrol=600, sweep=600, lease=600))
async def test_ended_requests_are_pruned_and_the_audit_is_kept(world):
    ended, _ = world.airflow.ask(), world.airflow.ask()
    await world.settle(100)
    ended.answer_in_ui()
    await world.settle(3_700)
    counts = [
        sqlite.execute(f"SELECT count(*) FROM hitl_slack_{table}").fetchone()[0]
        for table in ("requests", "messages", "audit")
    ]
    assert counts == [1, 1, 1]


@story(Route(dags=("quiet",), channel="#deploys", approvers=("everyone",)), MANAGERS, rate_limits=True, replicas=0)
async def test_a_first_start_beside_a_backlog_keeps_to_slacks_rates_and_delays_nothing_new(world):
    backlog = [world.airflow.ask(dag_id="quiet" if number % 100 == 0 else "busy") for number in range(2_000)]
    await world.settle(600)
    await world.start()
    await world.settle(45)
    assert len(world.messages("#deploys")) == 20
    assert len(world.messages()) >= 0.9 * 45

    world.airflow.ask(subject="Brand new")
    await world.until(lambda: any("Brand new" in card.text for card in world.messages()), timeout=3)
    posted = world.messages()[0]
    next(task for task in backlog if task.path.run_id + "\n" in posted.text + "\n").answer_in_ui()
    await world.until(lambda: "Approved" in posted.text, timeout=3)
    assert not any(call.error for call in world.slack.calls)


@story()
async def test_before_3_4_answers_reach_airflow_one_at_a_time_however_slow_it_is(world):
    tasks = [world.airflow.ask() for _ in range(20)]
    await world.settle(15)
    world.airflow.delay = 1
    await asyncio.gather(*(world.approver.click(card, "Approve") for card in world.messages()))
    await world.until(lambda: all(task.answer for task in tasks))
    times = sorted(patch.at for task in tasks for patch in task.patches)
    assert all(later - earlier >= 1 for earlier, later in itertools.pairwise(times))


@story(version="3.4.1")
async def test_an_answer_that_the_task_took_is_never_reported_as_unused(world):
    task, card = await world.answerable_card()
    world.airflow.lose_replies = 1
    world.just_after("update_hitl_detail", lambda: task.ask_again(subject="And the next?"))
    await world.approver.click(card, "Approve")
    await world.settle(60)
    assert [patch.status for patch in task.patches] == [200]
    assert "not used" not in "".join(world.told(world.approver))
    assert "late" not in [record.result for record in await world.audit()]


@story()
async def test_an_answer_confirmed_after_a_long_outage_is_audited_and_its_author_told(world):
    _, card = await world.answerable_card()
    world.airflow.lose_replies = 1
    world.just_after("update_hitl_detail", lambda: setattr(world.airflow, "down", True))
    await world.approver.click(card, "Approve")
    await world.settle(360)
    world.airflow.down = False
    await world.settle(60)
    assert "Approved by" in card.text
    assert [record.result for record in await world.audit()] == ["unconfirmed", "answered"]
    assert "Approved" in world.told(world.approver)[-1]


@story()
async def test_a_double_click_is_not_reported_as_an_unused_answer(world):
    task, card = await world.answerable_card()
    for _ in range(2):
        await world.approver.click(card, "Approve")
    await world.settle()
    assert task.answer
    assert "not used" not in "".join(world.told(world.approver))


@story()
async def test_after_a_lost_database_a_parent_says_that_its_counts_are_partial(world):
    tasks = [world.ask_index(n) for n in range(5)]
    parent = await world.card("5 waiting")
    await world.settle()
    for task in tasks[:3]:
        task.answer_in_ui("Reject")
    await world.settle()
    await world.lose_database()
    await world.start()
    await world.settle()
    assert "2 waiting" in parent.text and "not counted here" in parent.text


@story()
async def test_a_refusal_that_slack_delays_past_a_minute_goes_as_a_direct_message(world):
    _, card = await world.answerable_card()
    world.slack.fail("chat.postEphemeral", status=503, times=12)
    await world.viewer.click(card, "Approve")
    await world.settle(300)
    assert world.told(world.viewer)
    assert world.slack.calls_to("conversations.open")


@pytest.mark.parametrize("status", [429, 503])
@story()
async def test_a_click_that_was_not_stored_is_reported_though_slack_hiccups(world, status):
    _, card = await world.answerable_card()
    world.database_down = True
    world.slack.fail("chat.postEphemeral", status=status)
    with pytest.raises(NotAcknowledged):
        await world.approver.click(card, "Approve")
    await world.settle(60)
    assert "could not store" in "".join(world.told(world.approver))


@story(Route(channel="#approvals"), answer_as="person")
async def test_a_slow_permission_check_delays_an_answer_but_does_not_lose_it(world):
    task, card = await world.answerable_card()
    world.airflow.before_call = lambda call: asyncio.sleep(3.5) if call.operation == "may_answer" else None
    await world.approver.click(card, "Approve")
    await world.settle(360)
    assert task.answer, world.told(world.approver)


@story()
async def test_a_repeat_attempt_with_another_default_does_not_state_the_old_one(world):
    task, _ = await world.answerable_card(timeout=600, defaults=["Reject"], handoff=notifier())
    task.clear(defaults=["Approve"])
    card = await world.card("attempt 2")
    assert card.buttons == ["Open in Airflow"] and "takes “Reject”" not in card.text
