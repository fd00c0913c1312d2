"""From a request to a closed card."""

import pytest

from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.routes import Route
from tests.support.fake_airflow import VERSIONS, notifier, param
from tests.support.world import story

every_version = pytest.mark.parametrize("version", VERSIONS)


@every_version
@story()
async def test_a_click_reaches_airflow_and_the_card_closes(world, version):
    task = world.airflow.ask(starter="requester")
    card = await world.card()
    assert card.buttons == ["Approve", "Reject", "Open in Airflow"]
    assert "started by requester" in card.text

    await world.approver.click(card, "Approve")
    await world.settle()

    assert (task.state, task.answer) == ("success", Answer(options=("Approve",)))
    assert task.patches[0].query == {"slack_user": "U0APPROVER", "slack_email": "approver@example.com"}
    assert card.buttons == ["Open in Airflow"]
    assert "Approved by" in card.text and "in Slack" in card.text
    assert world.told(world.approver) == []
    [record] = await world.audit()
    assert (record.result, record.slack_user, record.attempt) == ("answered", "U0APPROVER", task.id)


@story()
async def test_the_notifiers_message_becomes_the_card(world):
    world.airflow.ask(handoff=notifier("#deploys", world.link_message("#deploys")))
    card = await world.card(channel="#deploys")
    await world.settle()
    assert world.messages("#deploys") == [card]
    assert world.messages("#approvals") == []


@story(Route(dags=("other",), channel="#approvals", approvers=("everyone",)))
async def test_a_request_with_no_route_and_no_notifier_is_never_posted(world):
    world.airflow.ask()
    await world.settle()
    assert world.writes() == []
    assert world.airflow.counts["get_xcom_entry"] == 1


@story()
async def test_an_answer_that_is_held_shows_as_being_sent(world):
    task = world.airflow.ask()
    await world.approver.click(card := await world.card(), "Approve")
    await world.until(lambda: "sending the answer" in card.text)
    assert (task.patches, card.buttons) == ([], ["Open in Airflow"])
    await world.until(lambda: "Approved" in card.text)


@story()
async def test_a_forms_values_are_checked_sent_and_shown(world):
    task = world.airflow.ask(params={"rows": param(5, type="integer", multipleOf=5), "note": param("", type="string")})
    await world.approver.click(card := await world.card(), "Approve")
    await world.approver.wait_for_modal()
    assert "rows" in (await world.approver.submit({"rows": "7"})).errors
    await world.approver.submit({"rows": "25", "note": "Checked <!here>"})
    await world.settle()
    assert task.answer.values == {"rows": 25, "note": "Checked <!here>"}
    assert "Checked <!here>" in card.text
    assert world.slack.notifications == []


@story()
async def test_someone_who_may_not_answer_is_told_who_can_and_gets_no_form(world):
    plain = world.airflow.ask(subject="Plain")
    world.airflow.ask(subject="With a form", params={"note": param("", type="string")})
    await world.viewer.click(await world.card("Plain"), "Approve")
    await world.viewer.click(await world.card("With a form"), "Approve")
    await world.settle()
    assert plain.patches == []
    assert "Second approver" in world.told(world.viewer)[0] or "U0SECOND" in world.told(world.viewer)[0]
    assert world.viewer.modal is None or world.viewer.modal.inputs == []
    assert [record.result for record in await world.audit()] == ["refused", "refused"]


@every_version
@pytest.mark.parametrize(
    ("asked", "happens", "shown"),
    [
        ({}, lambda task: task.answer_in_ui("Reject"), "Rejected by admin in Airflow"),
        ({"timeout": 20, "defaults": ["Reject"]}, None, "Timed out and took the default, “Reject”"),
        ({"timeout": 20, "handoff": notifier()}, None, "Timed out with no answer"),
        ({"timeout": 20}, None, "failed or timed out"),
        ({}, lambda task: task.fail(), "the task failed"),
        ({}, lambda task: task.clear(start=False), "cleared"),
        ({}, lambda task: task.delete(), "deleted"),
    ],
)
@story()
async def test_a_card_closes_with_what_really_happened(world, version, asked, happens, shown):
    task = world.airflow.ask(**asked)
    card = await world.card()
    if happens:
        happens(task)
    await world.settle()
    assert shown in card.text
    assert card.buttons == ["Open in Airflow"]


@pytest.mark.parametrize(
    ("version", "handoff", "changes", "answerable"),
    [
        ("3.3.2", None, {}, True),
        ("3.1.8", notifier(), {}, True),
        ("3.1.8", None, {}, False),
        ("3.3.2", notifier(), {"options": ["Ship", "Wait"]}, False),
        ("3.4.1", None, {"options": ["Ship", "Wait"]}, True),
    ],
)
@story()
async def test_a_repeat_attempt_never_shows_the_first_ones_text(world, version, handoff, changes, answerable):
    task = world.airflow.ask(subject="Pay 10?", handoff=handoff)
    first = await world.card()
    task.clear(subject="Pay 9000?", **changes)
    await world.settle()
    assert "cleared" in first.text
    second = world.messages()[1]
    assert "Pay 10?" not in second.text
    assert (len(second.buttons) > 1) == answerable
    assert "Pay 9000?" in second.text if answerable else "earlier request" in second.text
