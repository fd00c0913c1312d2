"""The bot's account is only a Viewer, and the plugin lets it answer as whoever clicked."""

import pytest

from hitl_slack_demo.sandbox import default
from hitl_slack_demo.workspaces import ROUTES as DEMO_ROUTES

pytestmark = pytest.mark.asyncio(loop_scope="module")
starts = pytest.mark.starts

ROUTES = DEMO_ROUTES.read_text()
SETTINGS = {"HITL_SLACK_ANSWER_AS": "person", "AIRFLOW_USERNAME": "bot", "AIRFLOW_PASSWORD": "bot"}


@starts("approval")
async def test_a_viewer_is_refused_and_airflow_records_the_approver(stage, run):
    card = await stage.card(task := run.task("ask"))
    await stage.viewer.click(card, "Approve")
    await stage.told(stage.viewer, "Your Airflow role may not answer")

    await stage.until(lambda: "Approve" in card.buttons)
    await stage.approver.click(card, "Approve")
    assert (await task.result())["responded_by_user"]["name"] == "approver"
    await stage.closes(card, "in Slack")
    records = await stage.audit("--dag", run.dag_id)
    assert [(each["slack_user"], each["result"]) for each in records] == [
        (stage.viewer.id, "refused"),
        (stage.approver.id, "answered"),
    ]


@starts("grant_access")
async def test_only_the_assignee_answers_and_is_notified_once(stage, run):
    card = await stage.card(task := run.task("choose_datasets"))
    assert "assigned to approver" in card.text
    other = stage.second_approver
    await other.click(card, "Respond…")
    await stage.until(lambda: any("assigned to others" in s.text for s in [other.modal, *other.private_messages] if s))

    await stage.open_form(stage.approver, card, "Respond…")
    await stage.approver.submit({"Choose one or more": ["orders", "returns"]})
    result = await task.result()
    assert (result["chosen_options"], result["responded_by_user"]["id"]) == (["orders", "returns"], "approver")
    assert [each.who for each in stage.slack.notifications if each.message in card.replies] == [stage.approver.id]


@starts("pay_supplier")
async def test_a_payment_is_signed_in_order_by_people_who_neither_started_nor_confirmed_it(stage, run):
    await stage.approver.click(await stage.card(run.task("manager")), "Approve")
    card = await stage.card(task := run.task("approve"))
    security = stage.sandbox.person(default.SECURITY)
    refusals = {stage.requester: "You started this run", stage.approver: "You approved manager", security: "not open"}
    for person, why in refusals.items():
        await stage.until(lambda: "Approve" in card.buttons)
        await person.click(card, "Approve")
        await stage.told(person, why)

    await stage.until(lambda: "Approve" in card.buttons)
    await stage.second_approver.click(card, "Approve")
    await stage.until(lambda: "✅ Finance" in card.text and "Approve too" in card.buttons)
    assert not (await task.request())["response_received"]

    await security.click(card, "Approve too")
    assert await run.task("pay").result() == ["Finance: second-approver", "Security: security"]
    assert (await task.result())["responded_by_user"]["name"] == "security"
    await stage.closes(card, "Approved by")
    results = [each["result"] for each in await stage.audit("--dag", run.dag_id)]
    assert results == ["answered", "refused", "refused", "refused", "voted", "answered"]
