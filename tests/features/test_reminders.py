from dataclasses import replace
from itertools import pairwise

from tests.support.fake_airflow import notifier
from tests.support.world import BY_ID, MANAGERS, SLOW, story

NAGGING = replace(MANAGERS, remind_after=600, escalate_after=1_800, escalate_to=("viewer@example.com",))


def pinged(world):
    return [each.who for each in world.slack.notifications]


@story(timing=SLOW)
async def test_nothing_is_sent_unless_a_route_asks(world):
    world.airflow.ask(timeout=3_600, handoff=notifier())
    card = await world.card()
    await world.settle(3_500)
    assert card.replies == []


@story(replace(NAGGING, approvals=2), timing=SLOW, replicas=2)
async def test_a_reminder_an_escalation_and_a_warning_each_go_once_to_those_who_matter(world):
    task = world.airflow.ask(timeout=3_600, defaults=["Reject"], handoff=notifier())
    await world.approver.click(card := await world.card(), "Approve")
    await world.settle(700)
    assert pinged(world) == ["U0SECOND"]
    world.leader.kill()
    await world.settle(1_300)
    assert pinged(world) == ["U0SECOND", "U0VIEWER"]
    await world.viewer.click(card, "Approve too")
    await world.restart()
    await world.settle(1_500)
    assert task.patches == []
    assert pinged(world) == ["U0SECOND", "U0VIEWER", "U0SECOND"]
    reminder, escalation, warning = (reply.text for reply in card.replies)
    assert "Still waiting after 10 minutes" in reminder
    assert "Escalating" in escalation
    assert "01:00 UTC" in warning and "it takes “Reject”" in warning


@story(NAGGING, timing=SLOW)
async def test_downtime_brings_no_burst_and_nothing_for_what_closed_meanwhile(world):
    tasks = [world.airflow.ask(subject=f"Request {n}") for n in range(4)]
    await world.settle(60)
    world.kill_all()
    await world.settle(7_200)
    tasks[0].answer_in_ui()
    await world.start()
    await world.settle(900)
    assert [len(card.replies) for card in world.messages()].count(1) == 3
    assert (await world.card("Request 0")).replies == []
    times = sorted({each.time for each in world.slack.notifications})
    assert len(times) == 3 and all(later - earlier > 55 for earlier, later in pairwise(times))


@story(NAGGING, timing=SLOW)
async def test_a_mapped_task_is_reminded_of_once(world):
    for index in range(30):
        world.airflow.ask(run_id="run", map_index=index)
    parent = await world.card()
    await world.settle(900)
    assert sum("Still waiting" in reply.text for reply in parent.replies) == 1


@story()
async def test_a_mention_that_the_notifier_could_not_make_goes_in_the_thread(world):
    world.airflow.ask(handoff=notifier("#approvals", world.link_message(), ["U0VIEWER", "@release-managers"]))
    card = await world.card()
    await world.settle()
    assert len(card.replies) == 1
    assert pinged(world) == ["S0RELEASE"]


@story(replace(MANAGERS, remind_after=600, escalate_after=900, escalate_to=("U0VIEWER",)), timing=SLOW)
async def test_an_index_that_asks_after_the_others_ended_is_reminded_of_too(world):
    first = world.ask_index(0)
    await world.settle(1_000)
    first.answer_in_ui()
    await world.settle(120)
    before = len(world.slack.notifications)
    world.ask_index(1)
    await world.settle(1_200)
    assert sorted(pinged(world)[before:]) == ["U0APPROVER", "U0SECOND", "U0VIEWER"]
    assert "Still waiting" in "".join(reply.text for reply in (await world.card("1 waiting")).replies)


@story(replace(MANAGERS, remind_after=600), timing=SLOW)
async def test_a_mapped_tasks_reminder_reaches_the_approvers_of_every_index(world):
    world.ask_index(0, handoff=notifier(approvers=["U0APPROVER"]))
    world.ask_index(1, handoff=notifier(approvers=["U0SECOND"]))
    await world.settle(800)
    assert {each.who for each in world.slack.notifications} == {"U0APPROVER", "U0SECOND"}


@story(replace(BY_ID, remind_after=300), rate_limits=True, timing=replace(SLOW, watch=1))
async def test_reminders_hold_up_no_new_card(world):
    for number in range(60):
        world.airflow.ask(subject=f"Request {number}.")
    await world.settle(315)
    world.airflow.ask(subject="Urgent")
    asked = world.now()
    await world.card("Urgent")
    assert world.now() - asked < 5


@story(replace(BY_ID, remind_after=600, escalate_after=900, escalate_to=("U0VIEWER",)), timing=SLOW)
async def test_a_reminder_that_slack_could_not_take_in_time_is_dropped(world):
    world.airflow.ask(timeout=3_600, handoff=notifier())
    card = await world.card()
    world.slack.archive("#approvals")
    await world.settle(3_400)
    world.slack.archive("#approvals", archived=False)
    await world.settle(90)
    assert sorted(reply.text.split()[0] for reply in card.replies) == ["Escalating:", "Time"]


@story(replace(BY_ID, remind_after=600), people={"U0REQUESTER": "requester"}, timing=SLOW)
async def test_as_the_bot_a_reminder_mentions_the_approvers_whoever_else_is_assigned(world):
    world.airflow.ask(assignees=["bot", "requester"])
    await world.settle(800)
    assert {"U0APPROVER", "U0SECOND"} <= {each.who for each in world.slack.notifications}


async def after_downtime(world, count, **asked):
    tasks = [world.airflow.ask(subject=f"Request {number}.", **asked) for number in range(count)]
    await world.settle(90)
    world.kill_all()
    await world.settle(1_200)
    await world.start()
    return tasks


@story(replace(BY_ID, remind_after=600), timing=SLOW)
async def test_waiting_its_turn_for_an_overdue_reminder_holds_up_no_correction(world):
    tasks = await after_downtime(world, 12)
    await world.settle(150)
    unreminded = [(task, await world.card(task.question["subject"])) for task in tasks]
    unreminded = [(task, card) for task, card in unreminded if not card.replies]
    for task, _ in unreminded:
        task.answer_in_ui()
        task._due = None  # Its task goes on running.
    await world.until(lambda: all("Approved" in card.text for _, card in unreminded), every=1)
    for task, _ in unreminded:
        task.fail()
    await world.settle(120)
    assert len(unreminded) > 5 and all("task failed" in card.text for _, card in unreminded)


@story(replace(BY_ID, remind_after=600), timing=SLOW)
async def test_waiting_its_turn_for_an_overdue_reminder_costs_no_request_its_warning(world):
    await after_downtime(world, 25, timeout=2_400, handoff=notifier())
    await world.settle(1_200)
    assert [sum("running out" in reply.text for reply in card.replies) for card in world.messages()] == [1] * 25


@story(replace(BY_ID, remind_after=7_200), timing=SLOW)
async def test_indexes_with_different_deadlines_or_defaults_each_get_their_warning(world):
    for number, (timeout, default) in enumerate(
        [(700, "Reject"), (700, "Reject"), (700, "Approve"), (3_000, "Reject")]
    ):
        world.ask_index(number, timeout=timeout, defaults=[default], handoff=notifier())
    await world.settle(3_100)
    [parent] = world.messages()
    warnings = [reply.text for reply in parent.replies if "running out" in reply.text]
    assert sorted("“Approve”" in text for text in warnings) == [False, False, True]
