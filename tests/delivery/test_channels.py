"""Channels that are archived, renamed or wrong, and messages that are deleted or not ours."""

from dataclasses import replace

import pytest

from tests.support.fake_airflow import notifier
from tests.support.world import MANAGERS, OPEN, story


@pytest.mark.parametrize(("harm", "mend"), [("archive", {"archived": False}), ("remove_bot", None)])
@story()
async def test_a_channel_that_cannot_be_written_to_is_reported_and_served_once_mended(world, harm, mend):
    getattr(world.slack, harm)("#approvals")
    world.airflow.ask()
    world.airflow.ask()
    await world.settle(100)
    [told] = world.told(world.approver)
    assert "#approvals" in told and "answer in Airflow" in told
    world.slack.archive("#approvals", **mend) if mend else world.slack.invite_bot("#approvals")
    await world.settle(100)
    assert [card.buttons for card in world.messages()] == [OPEN, OPEN]


@story()
async def test_a_token_that_is_revoked_before_its_successor_arrives_is_not_blamed_on_the_channel(world):
    await world.answerable_card()
    world.slack.fail("chat.postMessage", "token_revoked")
    world.airflow.ask(subject="Later")
    await world.settle(100)
    assert [card.buttons for card in world.messages()] == [OPEN, OPEN]
    assert world.told(world.approver) == []


@story()
async def test_a_route_outlives_the_renaming_of_its_channel(world):
    await world.answerable_card()
    world.slack.rename("#approvals", "sign-offs")
    await world.restart()
    world.airflow.ask(subject="Later")
    await world.card("Later", "#sign-offs")


@story()
async def test_a_deleted_card_is_posted_again(world):
    _, card = await world.answerable_card()
    world.slack.delete_message(card)
    await world.settle(90)
    assert [each.buttons for each in world.messages()] == [OPEN]


@story()
async def test_a_deleted_parent_is_posted_again(world):
    for index in range(2):
        world.airflow.ask(run_id="run", map_index=index)
    await world.settle()
    world.slack.delete_message(world.messages()[0])
    await world.settle(150)
    [parent] = world.messages()
    assert "2 waiting" in parent.text
    settled = len(world.writes())
    await world.settle(150)
    assert len(world.writes()) == settled


@story()
async def test_a_message_of_another_app_or_another_request_is_left_alone(world):
    foreign = world.link_message(token=world.slack.other_app.bot_token)
    world.airflow.ask(subject="First", handoff=notifier("#approvals", foreign))
    first = await world.card("First")
    world.airflow.ask(subject="Second", handoff=notifier("#approvals", {"channel_id": first.channel, "ts": first.ts}))
    await world.settle()
    assert [message.text.split("\n")[0] for message in world.messages()] == ["link", "First", "Second"]


@story()
async def test_a_card_stuck_in_an_archived_channel_does_not_hold_up_its_successor(world):
    old, _ = await world.answerable_card(subject="Old")
    world.slack.rename("#approvals", "approvals-old")
    world.slack.archive("#approvals-old")
    world.slack.add_channel("approvals", id="C0NEW")
    old.answer_in_ui()
    await world.settle(100)
    world.airflow.ask(subject="New")
    asked = world.now()
    await world.until(world.messages, timeout=600)
    assert world.now() - asked < 5


@story(replace(MANAGERS, channel="#old"), replicas=0)
async def test_a_lost_database_and_a_new_channel_leave_no_dead_card(world):
    for name in (*(f"a{n}" for n in range(10)), "old"):
        world.slack.add_channel(name, id=f"C0Z{name.upper()}")
    await world.start()
    task = world.airflow.ask()
    await world.card(channel="#old")
    await world.lose_database()
    await world.restart(MANAGERS)
    await world.settle(60)
    task.answer_in_ui()
    await world.settle(120)
    assert [card.buttons for card in world.messages("#old") + world.messages()] == [["Open in Airflow"]]


@story(replace(MANAGERS, channel="#aprovals"))
async def test_mending_the_route_brings_the_cards_that_could_not_be_posted(world):
    world.airflow.ask()
    await world.settle(60)
    assert "change the route" in world.told(world.approver)[0]
    await world.restart(MANAGERS)
    await world.settle(300)
    assert len(world.messages()) == 1


@story()
async def test_any_refusal_of_a_post_is_reported_and_rests_the_channel(world):
    world.slack.fail("chat.postMessage", "ekm_access_denied", times=1)
    world.airflow.ask()
    await world.until(lambda: "ekm_access_denied" in "".join(world.told(world.approver)), timeout=60)
    world.airflow.ask()
    await world.settle(20)
    assert world.messages() == []
    await world.until(lambda: len(world.messages()) == 2)


@story()
async def test_the_first_notifiers_channel_gets_the_card_even_if_only_the_second_posted(world):
    def both(task):
        second = notifier("#deploys", world.link_message("#deploys"))(task)
        return second | {"notifiers": notifier("#finance")(task)["notifiers"] + second["notifiers"]}

    world.airflow.ask(body="Salaries", handoff=both)
    await world.card("Salaries", "#finance")
    await world.settle()
    assert [message.text for message in world.messages("#deploys")] == ["link"]
