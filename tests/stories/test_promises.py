"""The promises of docs/reliability.md."""

import asyncio
import itertools
from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from hitl_slack_bot.core.routes import Route
from hitl_slack_demo.sandbox import NotAcknowledged
from hitl_slack_demo.sandbox.model import Person
from tests.support import virtual_time
from tests.support.fake_airflow import VERSIONS, FakeAirflow, notifier, param
from tests.support.strategies import MARKUP
from tests.support.world import MANAGERS, World, story

EVERYONE = replace(MANAGERS, approvers=("everyone",))


def kill_at_step(replica, number):
    steps = itertools.count(1)
    # A query that changes nothing is no effect.
    replica.on_step = lambda name: name != "before query" and next(steps) == number and replica.kill()


@pytest.mark.parametrize("with_notifier", [False, True])
@virtual_time.on_virtual_time
async def test_1_each_request_has_one_live_card_wherever_the_bot_is_killed(with_notifier):
    for step in itertools.count(1):
        async with World() as world:
            first = await world.start()
            await world.settle(0.5)
            world.airflow.ask(handoff=notifier("#approvals", world.link_message()) if with_notifier else None)
            kill_at_step(first, step)
            await world.settle(1)
            if first.alive:
                break
            await world.start()
            await world.settle(30)
            assert [card.buttons for card in world.messages()] == [["Approve", "Reject", "Open in Airflow"]], step
    assert step > 10


@story()
async def test_2_approved_shows_only_after_airflow_has_it_and_is_corrected_if_the_task_fails(world):
    task = world.airflow.ask()
    await world.approver.click(card := await world.card(), "Approve")
    await world.until(lambda: "Approved" in card.text or task.answer, every=0.001)
    assert "Approved" not in card.text
    await world.until(lambda: "Approved" in card.text)
    task.fail()
    await world.settle()
    assert "The task failed" in card.text
    assert [each.who for each in world.slack.notifications] == ["U0APPROVER"]


@pytest.mark.parametrize("version", VERSIONS)
@story(EVERYONE, replicas=3)
async def test_3_twenty_conflicting_clicks_on_three_replicas_give_one_answer(world, version):
    people = [world.person(world.slack.add_person(Person(f"U0P{n}", f"Person {n}")).id) for n in range(20)]
    task = world.airflow.ask()
    card = await world.card()
    await asyncio.gather(*(each.click(card.copy(), ("Approve", "Reject")[n % 2]) for n, each in enumerate(people)))
    await world.settle()
    assert len(task.patches) == 1
    assert sum("was not used" in text for each in people for text in world.told(each)) == 19


@story()
async def test_4_no_answer_is_sent_early_or_invalid(world):
    eager = world.airflow.ask(subject="Eager")
    broken = world.airflow.ask(
        subject="Broken", params={"id": param(1, type="integer"), "code": param(None, type="string")}
    )
    await world.approver.click(await world.card("Eager"), "Approve")
    await world.approver.click(await world.card("Broken"), "Reject")
    await world.approver.wait_for_modal()
    assert (await world.approver.submit({"id": "7"})).errors == {}
    await world.settle()
    assert (eager.state, broken.state) == ("success", "success")


@pytest.mark.parametrize("version", VERSIONS)
@story()
async def test_5_an_old_card_or_an_open_form_never_answers_a_newer_attempt(world, version):
    plain = world.airflow.ask(subject="Plain")
    with_form = world.airflow.ask(subject="Form", params={"note": param("")})
    old_card = (await world.card("Plain")).copy()
    await world.second.click(await world.card("Form"), "Approve")
    await world.settle(15)
    plain.clear()
    with_form.clear()
    await world.approver.click(old_card, "Approve")
    await world.second.submit()
    await world.settle()
    assert plain.patches == with_form.patches == []
    assert "cleared" in world.told(world.approver)[0] and "cleared" in world.told(world.second)[0]


@story()
async def test_6_when_the_bot_cannot_tell_who_may_answer_it_refuses(world):
    task = world.airflow.ask()
    card = await world.card()
    await world.settle(60)
    world.slack.fail("usergroups.list", status=503, times=10_000)
    await world.settle(60)
    await world.approver.click(card, "Approve")
    await world.settle(340)
    assert task.patches == []
    assert "dropped" in world.told(world.approver)[0]
    assert "Approve" in card.buttons


@virtual_time.on_virtual_time
async def test_7_an_acknowledged_click_survives_a_kill_between_any_two_effects():
    for step in itertools.count(1):
        async with World(version="3.4.1") as world:
            first = await world.start()
            task = world.airflow.ask()
            card = await world.card()
            kill_at_step(first, step)
            try:
                await world.approver.click(card, "Approve")
            except NotAcknowledged:
                continue
            await world.settle(0.5)
            if first.alive:
                break
            await world.start()
            await world.until(lambda card=card: "in Slack" in card.text, every=1)
            assert len(task.patches) == 1, step
            assert [record.result for record in await world.audit()] == ["answered"], step
    assert step > 10


@story()
async def test_7_a_lost_reply_is_settled_by_reading_back(world):
    task = world.airflow.ask()
    world.airflow.lose_replies = 1
    await world.approver.click(card := await world.card(), "Approve")
    await world.settle(90)
    assert len(task.patches) == 1
    assert "Approved by" in card.text and "in Slack" in card.text


@story()
async def test_8_a_failed_or_partial_listing_closes_nothing_and_a_settled_system_writes_nothing(world):
    tasks = [world.airflow.ask() for _ in range(15)]
    tasks[0].answer_in_ui()
    await world.settle()
    settled = len(world.writes())
    for status in (200, 404, 502):
        world.airflow.proxy_status = status
        await world.settle(20)
    world.airflow.proxy_status = None
    world.airflow._get_hitl_details = lambda _: {"hitl_details": [], "total_entries": 0}
    await world.settle(20)
    del world.airflow._get_hitl_details
    await world.restart()
    await world.settle(120)
    assert len(world.writes()) == settled
    assert all("Approve" in card.buttons for card in world.messages())


@story(
    Route(dags=("doomed",), channel="#deploys", approvers=("everyone",)), EVERYONE, rate_limits=True, version="3.4.1"
)
async def test_9_retry_after_is_obeyed_decisions_overtake_and_a_bad_channel_delays_no_other(world):
    world.slack.archive("#deploys")
    for _ in range(100):
        world.airflow.ask(dag_id="doomed")
    world.slack.fail("chat.postMessage", status=429, retry_after=7)
    await world.settle(3)
    world.airflow.ask(subject="First")
    asked = world.now()
    card = await world.card("First")
    assert world.now() - asked < 9
    limited, *later = world.slack.calls_to("chat.postMessage")
    assert all(call.time >= limited.time + 7 for call in later if call.params["channel"] == limited.params["channel"])

    world.slack.rate_limits = False
    links = [world.link_message() for _ in range(200)]
    world.slack.rate_limits = True
    for link in links:
        world.airflow.ask(handoff=notifier("#approvals", link))
    await world.settle(30)
    await world.approver.click(card, "Approve")
    await world.until(lambda: "Approved" in card.text, timeout=1)
    assert sum(message.text == "link" for message in world.messages()) > 100
    assert [call.error for call in world.slack.calls].count("ratelimited") == 1


@story(replace(MANAGERS, notify_starter=True), people={"U0REQUESTER": "requester"})
async def test_10_text_pings_nobody_and_a_secret_goes_nowhere(world):
    world.airflow.ask(subject=MARKUP, body=MARKUP, options=[MARKUP, "no"], starter=MARKUP, run_id="<!channel>")
    secret = {"key": param("default-secret", type="string", format="password")}
    task = world.airflow.ask(subject="Rotate default-secret?", params=secret, starter="requester")
    with capture_logs() as logs:
        await world.approver.click(card := await world.card("everyone"), card.buttons[0])
        await world.card("Rotate")
        task.answer_in_ui(values={"key": "typed-secret"})
        await world.settle()
    assert [each.who for each in world.slack.notifications if not each.direct] == []
    assert not any(message.unfurls for message in world.messages())
    everything = str([world.slack.calls, logs, list(virtual_time.sqlite.iterdump())])
    assert "Approved by admin" in (await world.card("Rotate")).text
    assert "-secret" not in everything


@story(replace(MANAGERS, link_only=True))
async def test_11_a_body_is_shown_only_where_the_rules_allow_and_no_message_widens(world):
    await world.answerable_card(body="Salaries")
    await world.restart(replace(MANAGERS, tags=("pii",), link_only=True), replace(MANAGERS, channel="#finance"))
    private = await world.card("Salaries", "#finance")
    world.airflow.tags["report"] = ("pii",)
    await world.settle(60)
    assert "Salaries" not in private.text
    assert not any("Salaries" in str(call.params) for call in world.writes() if call.params["channel"] != "C0FINANCE")


@story(replace(MANAGERS, approvals=2))
async def test_12_a_withdrawal_takes_effect_whatever_is_down_and_a_vote_counts_only_while_shown(world):
    task, card = await world.answerable_card()
    await world.vote(world.approver, card)
    backup = world.back_up()
    world.airflow.down = True
    await world.vote(world.approver, card, "Withdraw my vote")
    assert "1 of 2" not in card.text
    world.airflow.down = False
    await world.restore(backup)
    await world.take_over()
    await world.vote(world.second, card)
    assert task.patches == [] and "1 of 2" in card.text


@story()
async def test_13_a_bot_changes_only_the_messages_of_its_own_airflow(world):
    await world.answerable_card()
    await world.lose_database()
    writes, world.airflow = len(world.writes()), FakeAirflow("3.3.2", world.now)
    await world.start()
    await world.settle(120)
    assert len(world.writes()) == writes


@story(replace(MANAGERS, approvals=2))
async def test_14_an_answer_that_goes_round_a_rule_is_marked_on_the_card_and_in_the_audit(world):
    world.airflow.plugin = False
    task, card = await world.answerable_card()
    task.answer_in_ui("Approve")
    await world.settle()
    assert "went round the rule approvals" in card.text
    assert [record.result for record in await world.audit()] == ["answered", "bypassed"]
