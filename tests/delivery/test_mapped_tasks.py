from dataclasses import replace

from hitl_slack_bot.runtime.timing import Timing
from tests.support.fake_airflow import notifier, param
from tests.support.virtual_time import sqlite
from tests.support.world import MANAGERS, story


def ask_mapped(world, indexes, **asked):
    return [world.ask_index(n, **asked) for n in indexes]


@story()
async def test_one_parent_has_live_counts_twenty_cards_and_a_list_for_the_rest(world):
    tasks = ask_mapped(world, [0], handoff=notifier("#approvals", world.link_message()))
    tasks += ask_mapped(world, range(1, 25), handoff=notifier("#approvals"))
    await world.settle()
    [parent] = world.messages()
    assert "25 waiting" in parent.text
    assert len(parent.replies) == 20

    await world.approver.click(next(card for card in parent.replies if "shard 3?" in card.text), "Reject")
    await world.approver.click(parent, "Answer one by one…")
    listed = await world.approver.wait_for_modal()
    while "Next" in listed.buttons:
        await world.approver.click(listed, "Next")
        await world.settle(1)
    await world.approver.click(listed, "Approve", nth=listed.buttons.count("Approve") - 1)
    await world.settle()
    assert [n for n, task in enumerate(tasks) if task.answer] == [3, 24]
    assert "23 waiting · 1 approved · 1 rejected" in parent.text


@story()
async def test_a_link_message_that_comes_after_the_parent_is_removed(world):
    ask_mapped(world, [1], handoff=notifier("#approvals"))
    parent = await world.card()
    ask_mapped(world, [0], handoff=notifier("#approvals", world.link_message()))
    await world.settle()
    assert world.messages() == [parent]


@story()
async def test_approve_all_covers_what_was_shown_checks_each_and_reports(world):
    tasks = ask_mapped(world, range(4)) + ask_mapped(world, [4], handoff=notifier(approvers=["U0SECOND"]))
    parent = await world.card("5 waiting")
    await world.approver.click(parent, "Approve all")
    assert "to 5 requests" in (await world.approver.wait_for_modal()).text

    [late] = ask_mapped(world, [5])
    tasks[0].answer_in_ui("Reject")
    await world.settle(5)
    await world.approver.submit()
    await world.settle()

    assert [task.answer and task.answer.options[0] for task in tasks] == [
        "Reject",
        "Approve",
        "Approve",
        "Approve",
        None,
    ]
    assert late.patches == tasks[0].patches == []
    [report] = world.told(world.approver)
    assert "for 3 of 5" in report and "1 had ended" in report
    assert "1 not answered (index 4): You are not an approver" in report


@story()
async def test_someone_who_may_answer_none_is_refused_before_the_confirmation(world):
    ask_mapped(world, range(3))
    await world.viewer.click(await world.card("3 waiting"), "Approve all")
    await world.settle()
    assert world.viewer.modal is None
    assert "not an approver" in world.told(world.viewer)[0]


@story()
async def test_indexes_that_differ_or_need_fields_are_answered_one_by_one(world):
    ask_mapped(world, [0])
    ask_mapped(world, [1], params={"note": param("")})
    assert (await world.card("2 waiting")).buttons == ["Answer one by one…", "Open in Airflow"]


@story(rate_limits=True)
async def test_a_thousand_indexes_hold_up_nothing_else(world):
    tasks = ask_mapped(world, range(980))
    asked = world.now()
    # Behind the newest ten, so that only the full listing finds it.
    await world.settle(0.001)
    other = world.airflow.ask(task_id="other", subject="Something else")
    await world.settle(0.001)
    tasks += ask_mapped(world, range(980, 1_000))
    parent = await world.card("waiting")
    assert "Approve all" in parent.buttons
    card = await world.card("Something else")
    assert world.now() - asked < 6

    await world.until(lambda: "1,000 waiting" in parent.text)
    await world.approver.click(parent, "Approve all")
    await world.approver.wait_for_modal()
    await world.approver.submit()
    await world.settle(5)
    await world.second.click(card, "Approve")
    await world.until(lambda: "Approved" in card.text, timeout=1)
    assert other.answer and not all(task.answer for task in tasks)
    await world.until(lambda: "1,000 approved" in parent.text)


@story()
async def test_an_index_that_is_cleared_later_gets_a_new_parent(world):
    first, last = world.ask_index(0, handoff=notifier("#approvals")), world.ask_index(25)
    await world.settle()
    for task in (first, last):
        task.answer_in_ui()
    await world.settle()
    last.clear()
    await world.settle()
    last.answer_in_ui()
    await world.settle()
    before = len(world.messages())
    first.handoff = notifier("#approvals", world.link_message())
    first.clear()
    await world.settle()
    assert len(world.messages()) == before + 1
    assert ["1 waiting" in parent.text for parent in world.messages()] == [False] * before + [True]


@story()
async def test_a_run_that_is_deleted_and_made_again_gets_a_new_parent(world):
    tasks = [world.ask_index(n) for n in range(2)]
    await world.settle()
    for task in tasks:
        task.delete()
    await world.settle()
    world.ask_index(0, handoff=notifier("#approvals", world.link_message()))
    world.ask_index(1, handoff=notifier("#approvals"))
    await world.settle()
    assert ["waiting" in each.text for each in world.messages()] == [False, True], world.messages()[0].text


@story(replace(MANAGERS, notify_starter=True), people={"requester@example.com": "requester"})
async def test_the_starter_hears_the_counts_each_time_a_mapped_task_has_nothing_waiting(world):
    first, second = world.ask_index(0, starter="requester"), world.ask_index(1, waiting=False)
    await world.settle()
    first.answer_in_ui()
    await world.settle()
    second.wait()
    await world.settle()
    assert [text.count("is waiting now: 1 approved.") for text in world.told(world.requester)] == [1]
    second.answer_in_ui("Reject")
    await world.settle()
    assert [text.count("1 approved · 1 rejected") for text in world.told(world.requester)] == [0, 1]


@story(replace(MANAGERS, notify_starter=True), people={"requester@example.com": "requester"})
async def test_the_starter_hears_once_when_all_indexes_end_together(world):
    tasks = [world.ask_index(number, starter="requester") for number in range(8)]
    await world.settle()
    for task in tasks:
        task.answer_in_ui()
    await world.settle(60)
    assert [text.count("8 approved") for text in world.told(world.requester)] == [1]


@story(replace(MANAGERS, approvers=None), answer_as="person")
async def test_an_assignee_is_mentioned_again_under_a_new_parent(world):
    for number in range(2):
        task = world.ask_index(number, assignees=["approver"])
        await world.settle()
        task.answer_in_ui(user="approver")
        await world.settle()
    assert (len(world.messages()), [each.who for each in world.slack.notifications]) == (2, ["U0APPROVER"] * 2)


@story(timing=Timing(clicks=2, watch=5, give_up=30))
async def test_approve_all_drops_nothing_while_airflow_keeps_taking_answers(world):
    tasks = [world.ask_index(n) for n in range(100)]
    parent = await world.card("100 waiting")
    await world.settle(15)
    world.airflow.delay = 0.35
    await world.approver.click(parent, "Approve all")
    await world.approver.wait_for_modal()
    await world.approver.submit()
    await world.settle(90)
    assert all(task.answer for task in tasks), world.told(world.approver)


@story()
async def test_a_cleared_index_past_the_twentieth_has_a_card(world):
    task = world.ask_index(25)
    first = await world.card()
    assert "this thread" not in first.text.lower()
    task.clear()
    await world.settle()
    assert [len(parent.replies) for parent in world.messages()] == [0, 1]


@story(replace(MANAGERS, notify_starter=True), people={"U0REQUESTER": "requester"})
async def test_a_crash_as_the_last_index_ends_does_not_lose_the_starters_message(world):
    task = world.ask_index(0, starter="requester")
    await world.settle()
    task.answer_in_ui()
    leader = world.leader
    leader.on_step = lambda name: name == "after commit" and ended() and leader.kill()
    await world.until(lambda: not leader.alive)
    await world.start()
    await world.settle()
    assert "1 approved" in "".join(world.told(world.requester))


def ended():
    return sqlite.execute("SELECT count(ended_at) FROM hitl_slack_requests").fetchone()[0]
