from dataclasses import replace
from itertools import pairwise

from hitl_slack_bot.service.bot import Timing
from tests.support.fake_airflow import notifier
from tests.support.world import MANAGERS, story

NAGGING = replace(MANAGERS, remind_after=600, escalate_after=1_800, escalate_to=("viewer@example.com",))
SLOW = Timing(watch=30, sweep=120, clicks=30, due=10, patrol=120, lease=120)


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
    reminder, escalation, warning = (reply.text for reply in card.replies)
    assert "Still waiting after 10 minutes" in reminder
    assert "Escalating" in escalation
    assert "12 minutes left" in warning and "it takes “Reject”" in warning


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
    assert all(later - earlier > 55 for earlier, later in pairwise(times))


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
