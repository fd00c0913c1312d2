"""Routes, tags, groups and accounts that change under an open request."""

from dataclasses import replace

import pytest

from hitl_slack_bot.core.routes import Route
from tests.support.fake_airflow import FakeAirflow, notifier, param
from tests.support.world import BY_ID, MANAGERS, OPEN, story

TWO = replace(MANAGERS, approvals=2)
BODY = "The salaries for March"
LINK_ONLY = replace(MANAGERS, dags=("report",), link_only=True)
PRIVATE = Route(channel="#finance", approvers=("U0REQUESTER", "U0SECOND"))
PII = Route(tags=("pii",), channel="#finance", approvers=("U0REQUESTER",))
ELSEWHERE = Route(dags=("other",), channel="#deploys", approvers=("everyone",))
LONG = "\n\n".join(f"Paragraph {number} of the background." for number in range(300))


@pytest.mark.parametrize("first", [MANAGERS, LINK_ONLY])
@story(replicas=0)
async def test_a_card_moves_with_its_route_and_its_new_approvers_are_told(world, first):
    await world.restart(first)
    task, old = await world.answerable_card(body=BODY)
    await world.restart(PRIVATE)
    new = await world.card(BODY, "#finance")
    await world.settle()
    assert "has moved" in old.text and old.buttons == ["Open in Airflow"]
    assert BODY not in world.shown() and "finance" not in old.text
    assert {each.who for each in world.slack.notifications} == {"U0REQUESTER", "U0SECOND"}
    await world.vote(world.requester, new)
    assert task.answer and "Approved" in new.text and "Approved" not in old.text


@pytest.mark.parametrize("then", [ELSEWHERE, MANAGERS], ids=["no route", "a laxer route"])
@story(LINK_ONLY)
async def test_removing_a_link_only_route_publishes_nothing(world, then):
    task, card = await world.answerable_card(body=BODY, params={"iban": param("")})
    await world.restart(then)
    await world.settle()
    task.answer_in_ui(values={"iban": "DE89"})
    await world.settle()
    assert "Approved by admin" in card.text
    assert BODY not in str(world.slack.calls) and "DE89" not in str(world.slack.calls)


@story()
async def test_a_route_that_is_removed_and_put_back_hides_the_body_and_then_posts_a_new_card(world):
    _, old = await world.answerable_card(body=BODY)
    await world.restart(ELSEWHERE)
    await world.settle()
    assert BODY not in old.text and "No route" in old.text
    await world.restart(MANAGERS)
    await world.settle()
    assert [(BODY in each.text, each.buttons) for each in world.messages()] == [(False, OPEN[2:]), (True, OPEN)]


@story(LINK_ONLY)
async def test_a_closed_card_that_is_corrected_after_its_route_changed_stays_as_narrow(world):
    task, card = await world.answerable_card(body=BODY)
    task.answer_in_ui()
    task._due = None  # Its task goes on running.
    await world.settle(5)
    await world.restart(MANAGERS)
    task.fail()
    await world.settle()
    assert "task failed" in card.text and BODY not in card.text


@story()
async def test_another_name_for_the_same_channel_moves_nothing(world):
    _, card = await world.answerable_card(body=BODY)
    await world.restart(replace(MANAGERS, channel="C0APPROVALS"))
    await world.settle()
    assert world.messages() == [card] and card.edits == 0


@story()
async def test_a_notifiers_channel_outranks_a_route_that_moves(world):
    _, card = await world.answerable_card(handoff=notifier("#approvals"))
    await world.restart(PRIVATE)
    await world.settle()
    assert world.messages("#finance") == [] and card.buttons == OPEN


@story(rate_limits=True)
async def test_no_deleted_or_queued_card_goes_to_the_old_channel(world):
    for number in range(40):
        world.airflow.ask(subject=f"Pay {number}", body=BODY)
    await world.settle(10)
    await world.living[0].stop()
    world.slack.delete_message(world.messages()[0])
    before = len(world.messages())
    await world.restart(PRIVATE)
    await world.settle(200)
    assert len(world.messages()) == before < 40 and BODY not in world.shown()
    assert [card.buttons for card in world.messages("#finance")] == [OPEN] * 40


@story()
async def test_a_mapped_task_moves_with_what_still_waits(world):
    tasks = [world.ask_index(number, body=BODY) for number in range(3)]
    old = await world.card("3 waiting")
    await world.settle()
    tasks[0].answer_in_ui()
    await world.settle()
    await world.restart(PRIVATE)
    await world.settle()
    [new] = world.messages("#finance")
    assert "1 approved" in old.text and "waiting" not in old.text and "2 waiting" in new.text
    assert sorted("has moved" in card.text for card in old.replies) == [False, True, True]
    assert [card.buttons for card in new.replies if BODY in card.text] == [OPEN] * 2


@pytest.mark.parametrize("then", [PRIVATE, MANAGERS])
@story(LINK_ONLY)
async def test_a_lost_database_does_not_forget_what_a_card_hid(world, then):
    await world.answerable_card(body=BODY)
    await world.lose_database()
    await world.restart(then)
    await world.settle(60)
    assert BODY not in world.shown()
    assert (BODY in world.shown("#finance")) == (then is PRIVATE)


@pytest.mark.parametrize("dags", [1, 15])
@story(PII, MANAGERS)
async def test_a_tag_added_later_brings_its_route_with_no_restart(world, dags):
    for number in range(dags):
        world.airflow.ask(dag_id=f"dag{number}", body=f"{BODY} of dag{number}.")
    await world.settle()
    world.airflow.tags["dag0"] = ("pii",)
    await world.settle(45)
    assert "of dag0." not in world.shown() and "of dag0." in world.shown("#finance")


@story(PII, MANAGERS)
async def test_a_click_before_the_bot_has_noticed_a_new_tag_is_judged_by_it(world):
    task, card = await world.answerable_card()
    world.airflow.tags["report"] = ("pii",)
    await world.vote(world.approver, card)
    assert task.patches == [] and "not an approver" in world.told(world.approver)[0]


@story(replace(MANAGERS, approvals=2))
async def test_a_vote_goes_when_the_new_route_leaves_its_voter_out(world):
    await world.vote(world.approver, (await world.answerable_card())[1])
    await world.restart(replace(PRIVATE, approvals=2))
    await world.settle()
    assert (await world.card(channel="#finance")).buttons == OPEN
    assert "taken back" in world.told(world.approver)[0]


@story(version="3.4.1")
async def test_buttons_return_together_when_an_emptied_group_is_filled(world):
    for _ in range(40):
        world.airflow.ask()
    await world.settle(5)
    world.slack.set_group("release-managers", [], id="S0RELEASE")
    await world.settle(65)
    assert {tuple(card.buttons) for card in world.messages()} == {("Open in Airflow",)}
    world.slack.set_group("release-managers", ["U0APPROVER"], id="S0RELEASE")
    await world.settle(65)
    assert [card.buttons for card in world.messages()] == [OPEN] * 40


@story(replace(BY_ID, approvals=2))
async def test_a_deactivated_approver_does_not_count_towards_enough(world):
    _, card = await world.answerable_card()
    world.slack.deactivate("U0SECOND")
    await world.settle(100)
    assert "fewer than that" in card.text and card.buttons == ["Open in Airflow"]


async def leave_finance(world):
    world.slack.channel("#finance").members.remove("U0SECOND")
    await world.settle(60)


@pytest.mark.parametrize("label", ["Show all", "Approve"])
@story(PRIVATE)
async def test_a_stale_home_opens_nothing_for_someone_who_left_the_channel(world, label):
    world.airflow.ask(body=LONG, params={"iban": param("DE89")})
    await world.card(channel="#finance")
    home = await world.second.open_home()
    await leave_finance(world)
    await world.second.click(home, label)
    assert "cannot read" in (await world.second.wait_for_modal()).text
    assert not any("DE89" in str(call.params) for call in world.slack.calls_to("views.open", "views.update"))


@story(PRIVATE)
async def test_a_stale_home_does_not_tell_someone_who_left_the_channel_the_answer(world):
    task = world.airflow.ask(options=["north", "south"])
    await world.card(channel="#finance")
    home = await world.second.open_home()
    await leave_finance(world)
    task.answer_in_ui("south")
    await world.vote(world.second, home, "north")
    [told] = world.told(world.second)
    assert "cannot read" in told and "south" not in told


@story(PRIVATE)
async def test_an_open_form_stops_suggesting_options_to_someone_who_left_the_channel(world):
    world.airflow.ask(params={"account": param("a0", enum=[f"a{number}" for number in range(300)])})
    await world.second.click(await world.card(channel="#finance"), "Approve")
    await world.second.wait_for_modal()
    assert await world.second.search("account", "a299") == ["a299"]
    await leave_finance(world)
    assert await world.second.search("account", "a299") == []


@story()
async def test_an_old_copy_of_a_card_that_moved_does_not_open_its_body(world):
    _, card = await world.answerable_card(body=LONG)
    stale = card.copy()
    await world.restart(PRIVATE)
    await world.settle()
    await world.viewer.click(stale, "Show all")
    assert "Paragraph" not in (await world.viewer.wait_for_modal()).text


@story(replace(PII, link_only=True), MANAGERS)
async def test_show_all_on_a_closed_card_goes_by_todays_tags(world):
    task, card = await world.answerable_card(body=LONG)
    task.answer_in_ui()
    await world.settle()
    world.airflow.tags["report"] = ("pii",)
    await world.viewer.click(card, "Show all")
    assert "Paragraph" not in (await world.viewer.wait_for_modal()).text


@story(PII, MANAGERS)
async def test_the_wrong_airflows_tags_do_not_publish_a_private_body(world):
    for number in range(20):
        world.airflow.ask(subject=f"Pay {number}", body=BODY, tags=("pii",))
    await world.settle()
    assert BODY in world.shown("#finance")
    world.airflow, world.airflow_url = FakeAirflow("3.3.2", world.now), "http://staging.test"
    world.airflow.delay = 0.02
    world.airflow.tags["report"] = ()
    await world.restart()
    await world.settle(60)
    assert BODY not in world.shown()


@story(PII, MANAGERS)
async def test_values_entered_after_a_tag_was_added_stay_out_of_the_old_channel(world):
    task, _ = await world.answerable_card(params={"iban": param("")})
    world.airflow.tags["report"] = ("pii",)
    await world.settle(5)
    task.answer_in_ui(values={"iban": "DE89"})
    await world.settle(120)
    assert "DE89" not in world.shown()


@story()
async def test_a_route_that_moves_while_airflow_is_down_takes_the_body_off_the_old_card(world):
    await world.answerable_card(body=BODY)
    world.airflow.down = True
    await world.restart(PRIVATE)
    await world.settle(600)
    assert BODY not in world.shown()


@story(PII, MANAGERS)
async def test_a_body_hidden_while_airflow_was_down_does_not_come_back(world):
    _, card = await world.answerable_card(body=BODY)
    world.airflow.down = True
    await world.restart(PII, LINK_ONLY)
    await world.settle(60)
    assert BODY not in card.text
    world.airflow.down = False
    await world.restart(PII, MANAGERS)
    await world.settle(60)
    assert BODY not in card.text


@story(LINK_ONLY, replace(MANAGERS, channel="#deploys"))
async def test_a_misspelt_link_only_route_does_not_publish_through_the_catch_all(world):
    await world.answerable_card(body=BODY)
    await world.restart(replace(LINK_ONLY, dags=("reprot",)), replace(MANAGERS, channel="#deploys"))
    await world.settle()
    assert BODY not in world.shown("#deploys")


@story(Route(channel="#finance", approvers=("everyone",)))
async def test_someone_removed_from_the_private_channel_cannot_approve_from_a_stale_home(world):
    task = world.airflow.ask()
    await world.card(channel="#finance")
    home = await world.second.open_home()
    world.slack.channel("#finance").members.remove("U0SECOND")
    await world.settle(3_600)
    await world.vote(world.second, home, "Approve")
    assert task.patches == []


@story(PII)
async def test_a_waiting_request_gets_a_card_when_a_new_tag_gives_it_a_route(world):
    world.airflow.ask(body=BODY)
    await world.settle()
    world.airflow.tags["report"] = ("pii",)
    await world.settle(900)
    assert BODY in world.shown("#finance")


@story(replace(TWO, approvers=("everyone",)))
async def test_a_voter_who_cannot_see_the_moved_card_does_not_keep_a_vote_that_they_cannot_withdraw(world):
    task, card = await world.answerable_card()
    await world.vote(world.viewer, card)
    await world.restart(Route(channel="#finance", approvers=("everyone",), approvals=2))
    await world.settle(120)
    new = await world.card(channel="#finance")
    await world.vote(world.second, new, new.buttons[0])
    assert task.patches == []


@story(replace(PRIVATE, dags=("report",)), MANAGERS)
async def test_a_body_in_a_private_channel_does_not_fall_to_a_public_one(world):
    world.airflow.ask(body=BODY)
    await world.card(BODY, "#finance")
    await world.restart(MANAGERS)
    assert "text stays in Airflow" in (await world.card()).text and BODY not in world.shown()


@story()
async def test_a_card_moves_once_the_bot_is_invited_to_its_new_channel(world):
    await world.answerable_card(body=BODY)
    world.slack.remove_bot("#finance")
    await world.restart(PRIVATE)
    await world.settle()
    assert BODY not in world.shown()
    world.slack.invite_bot("#finance")
    await world.card(BODY, "#finance")
