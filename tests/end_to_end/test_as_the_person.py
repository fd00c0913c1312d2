"""The bot's account is only a Viewer, and the plugin lets it answer as whoever clicked."""

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")
starts = pytest.mark.starts

ROUTES = """
[people]
"approver@example.com" = "approver"
"second-approver@example.com" = "second-approver"
"requester@example.com" = "requester"
U0VIEWER = "viewer"
"""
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
async def test_a_payment_needs_two_people_and_neither_started_the_run(stage, run):
    card = await stage.card(task := run.task("approve"))
    await stage.requester.click(card, "Approve")
    await stage.told(stage.requester, "You started this run")

    await stage.until(lambda: "Approve" in card.buttons)
    await stage.approver.click(card, "Approve")
    await stage.until(lambda: "1 of 2" in card.text)
    assert not (await task.request())["response_received"]

    await stage.second_approver.click(card, "Approve too")
    await run.task("pay").wait_for_state("success")
    assert (await task.result())["responded_by_user"]["name"] == "second-approver"
    await stage.closes(card, "Approved by")
    assert [each["result"] for each in await stage.audit("--dag", run.dag_id)] == ["refused", "voted", "answered"]
