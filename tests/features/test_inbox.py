"""Home and /approvals."""

import asyncio
from dataclasses import replace

from hitl_slack_bot.core.routes import Route
from hitl_slack_bot.slack.listing import PAGE
from hitl_slack_demo.sandbox.model import Person
from tests.support.fake_airflow import notifier, param
from tests.support.world import MANAGERS, story

FINANCE = Route(dags=("pay",), channel="#finance", approvers=("everyone",))


@story(FINANCE, MANAGERS)
async def test_home_lists_what_one_may_answer_and_can_see_most_urgent_first(world):
    world.airflow.ask(subject="Old and patient")
    await world.settle(1)
    world.airflow.ask(subject="Due soon", timeout=600, handoff=notifier())
    world.airflow.ask(subject="Private payment", dag_id="pay")
    world.airflow.ask(subject="Has a password", params={"key": param("", format="password")})
    await world.settle(5)

    text = (await world.approver.open_home()).text
    assert text.index("Due soon") < text.index("Old and patient") < text.index("Private payment")
    assert "password" not in text
    assert "Private payment" in (await world.requester.open_home()).text
    assert "Old and patient" not in world.requester.home.text
    assert "Nothing is waiting" in (await world.viewer.open_home()).text


@story()
async def test_an_answer_from_home_closes_the_card_and_becomes_a_recent_decision(world):
    task = world.airflow.ask()
    card = await world.card()
    await world.approver.click(await world.approver.open_home(), "Approve")
    await world.settle()
    assert task.answer and "Approved" in card.text
    assert "Nothing is waiting" in world.approver.home.text
    assert "Answered “Approve” · Publish the report?" in world.approver.home.text


@story()
async def test_the_command_pages_through_the_same_list_and_its_forms_answer(world):
    tasks = [world.airflow.ask(subject=f"Request {n:02}", params={"n": param(n)}) for n in range(PAGE + 1)]
    await world.settle()
    await world.approver.command("/approvals")
    listed = await world.approver.wait_for_modal()
    assert f"Waiting for you: {PAGE + 1}" in listed.text
    await world.approver.click(listed, "Next")
    await world.until(lambda: listed.buttons.count("Approve") == 1)

    await world.approver.click(listed, "Approve")
    await world.until(lambda: world.approver.modal is not listed)
    await world.approver.submit()
    await world.settle()
    assert sum(bool(task.answer) for task in tasks) == 1
    assert f"Waiting for you: {PAGE}" in listed.text
    assert "Airflow has your answer" in world.told(world.approver)[0]


@story(
    Route(channel="approver@example.com", approvers=("everyone",), notify_starter=True),
    people={"U0REQUESTER": "requester"},
)
async def test_a_card_can_be_a_direct_message_and_the_starter_hears_the_outcome(world):
    world.airflow.ask(starter="requester")
    [card] = await world.until(lambda: world.approver.private_messages)
    assert "Publish" in (await world.approver.open_home()).text
    assert "Publish" not in (await world.second.open_home()).text
    await world.approver.click(card, "Reject")
    await world.settle()
    await world.restart()
    await world.settle()
    [told] = world.told(world.requester)
    assert "Rejected by" in told


@story()
async def test_show_all_opens_the_whole_of_a_long_body(world):
    world.airflow.ask(body="\n\n".join(f"Row {n} has drifted from its source." for n in range(2_000)))
    await world.viewer.click(await world.card(), "Show all")
    assert "Row 1999 " in (await world.viewer.wait_for_modal()).text


@story(Route(channel="#approvals"), answer_as="person")
async def test_home_opens_within_a_second_with_many_dags(world):
    for number in range(400):
        world.airflow.ask(dag_id=f"dag{number}")
    await world.settle(20)
    world.airflow.delay = 0.05
    asked = world.now()
    assert "Approve" in (await world.approver.open_home(timeout=60)).buttons
    assert world.now() - asked < 1, world.airflow.counts["may_answer"]


@story()
async def test_home_is_refreshed_after_retry_after(world):
    world.airflow.ask(subject="Publish?")
    await world.settle(15)
    home = await world.approver.open_home()
    world.slack.fail("views.publish", status=429, times=2)
    await world.approver.click(home, "Approve")
    await world.settle(60)
    assert "Nothing is waiting" in world.approver.home.text


@story(Route(dags=("pay",), channel="#finance", approvers=("everyone",)), MANAGERS, rate_limits=True)
async def test_people_opening_home_hold_up_no_card(world):
    world.airflow.ask(dag_id="pay")
    await world.settle(35)
    crowd = [f"U0CROWD{n:02}" for n in range(50)]
    for user in crowd:
        world.slack.add_person(Person(user, user, f"{user.lower()}@example.com"))
    opening = asyncio.gather(*(world.person(user).open_home(timeout=300) for user in crowd), return_exceptions=True)
    await world.settle(31)
    world.airflow.ask(subject="Urgent")
    asked = world.now()
    await world.card("Urgent")
    took = world.now() - asked
    opening.cancel()
    assert took < 5


@story()
async def test_a_direct_refusal_does_not_unfurl_an_option(world):
    task = world.airflow.ask(options=["https://example.com/a.png", "b"], params={"n": param(1, type="integer")})
    await world.settle(15)
    home = await world.approver.open_home()
    task.answer_in_ui()
    await world.settle(5)
    await world.approver.click(home, "b")
    await world.settle(5)
    sent = world.slack.calls_to("chat.postMessage")[-1].params
    assert "https://example.com/a.png" in sent["text"]
    assert (sent.get("unfurl_links"), sent.get("unfurl_media")) == (False, False)


@story(replace(MANAGERS, notify_starter=True), people={"requester@example.com": "requester"})
async def test_the_starter_is_not_left_believing_in_an_approval_whose_task_failed(world):
    task, card = await world.answerable_card(starter="requester")
    world.just_after("update_hitl_detail", task.fail)
    await world.approver.click(card, "Approve")
    await world.settle()
    assert "task failed" in card.text
    assert "task failed" in world.told(world.requester)[-1]


@story(replace(MANAGERS, approvers=("everyone",)))
async def test_the_inbox_looks_up_none_of_the_other_approvers(world):
    for number in range(10):
        approvers = [f"other-{number}@example.com", "viewer@example.com" if number % 2 else "U0SECOND"]
        world.airflow.ask(handoff=notifier(approvers=approvers))
    await world.settle()
    # A replica that does not lead has nothing cached.
    await world.start()
    lookups = len(world.slack.calls_to("users.lookupByEmail"))
    for _ in world.living:
        assert "Waiting for you: 5" in (await world.viewer.open_home()).text
    assert len(world.slack.calls_to("users.lookupByEmail")) == lookups


@story(MANAGERS, answer_as="person")
async def test_airflow_is_not_asked_about_someone_on_no_list(world):
    await world.answerable_card()
    assert "Publish" not in (await world.requester.open_home()).text
    assert world.airflow.counts["may_answer"] == 0
