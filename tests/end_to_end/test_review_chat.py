"""Real agents under review. The bot's account is only a Viewer, and answers as whoever clicked."""

import httpx
import pytest

from hitl_slack.decision import DECISION_KEY
from hitl_slack.protocol import GUARD_REFUSED
from tests.support.airflow import AI_DAGS

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.skipif(not AI_DAGS, reason="this Airflow is installed without the common-ai provider"),
]
starts = pytest.mark.starts

ROUTES = """
[[route]]
dags = "chat_guarded"
channel = "#approvals"
self_approval = false

[[route]]
dags = ["reply_to_customer", "chat_*"]
channel = "#approvals"

[people]
"approver@example.com" = "approver"
"requester@example.com" = "requester"
U0VIEWER = "viewer"
"""
SETTINGS = {"HITL_SLACK_ANSWER_AS": "person", "AIRFLOW_USERNAME": "bot", "AIRFLOW_PASSWORD": "bot"}


async def in_airflow(stage, task, action, user, **body):
    """As the provider's own page does."""
    query = {"dag_id": task.dag_id, "run_id": task.run_id, "task_id": task.task_id, "map_index": task.map_index}
    headers = {"Authorization": f"Bearer {stage.airflow.token(user)}"} if user else {}
    async with httpx.AsyncClient(base_url=stage.airflow.url, trust_env=False, timeout=60) as api:
        return await api.post(f"/hitl-review/sessions/{action}", params=query, headers=headers, json=body)


# First, because it asks for the routes that the bot gave the guard as it started.
@starts("chat_guarded")
async def test_the_guard_holds_in_airflows_own_chat_and_names_who_approved(stage, run):
    card = await stage.card(task := run.task("reply"))
    refused = await in_airflow(stage, task, "approve", "requester")
    assert (refused.status_code, "you started this run" in refused.text) == (GUARD_REFUSED, True)
    assert [(await in_airflow(stage, task, "approve", user)).status_code for user in (None, "viewer")] == [401, 403]

    (await in_airflow(stage, task, "feedback", "requester", feedback="Be brief.")).raise_for_status()
    await stage.until(lambda: "draft 2 of 2" in card.text and "fails the task" in card.text)
    await stage.until(lambda: any("Be brief." in each.text for each in card.replies))

    (await in_airflow(stage, task, "approve", "approver")).raise_for_status()
    await stage.closes(card, "Approved by approver in Airflow")
    assert "round the rule" not in card.text


@starts("reply_to_customer")
async def test_the_demos_agent_rewrites_its_draft_and_the_task_returns_the_approved_one(stage, run):
    card = await stage.card(task := run.task("write_reply"))
    assert "Review draft 1 of 5 from write_reply" in await stage.bot.command("status", "--format=json")
    await stage.viewer.click(card, "Approve")
    await stage.told(stage.viewer, "Your Airflow role may not answer")

    await stage.until(lambda: "Approve" in card.buttons)
    await stage.open_form(stage.approver, card, "Ask for changes…")
    await stage.approver.submit({"What should change?": "Offer a refund."})
    await stage.until(lambda: "draft 2 of 5" in card.text and "Approve" in card.buttons)
    await stage.approver.click(card, "Approve")

    reply = await task.result()
    assert "we have refunded" in reply and reply in card.text
    await stage.closes(card, "in Slack")
    await stage.until(lambda: "succeeded" in card.text)
    decision = await task.xcom(DECISION_KEY)
    assert (decision["via"], [each["airflow_user"] for each in decision["people"]]) == ("slack", ["approver"])
    records = await stage.audit("--dag", run.dag_id)
    assert [(each["result"], each["options"]) for each in records[1:]] == [
        ("answered", ["Ask for changes…"]),
        ("answered", ["Approve"]),
    ]


@starts("chat_mapped")
async def test_a_mapped_agent_is_rejected(stage, run):
    card = await stage.card(task := run.task("reply", 0))
    await stage.approver.click(card, "Reject")
    await task.wait_for_state("failed")
    await stage.closes(card, "Rejected by")
    assert (await task.xcom(DECISION_KEY))["options"] == ["Reject"]


@starts("chat_plain")
async def test_a_task_that_times_out_or_is_marked_failed_closes_its_card_and_a_clear_gets_a_new_one(stage, run):
    timing_out = (await stage.trigger("chat_timeout")).task("reply")
    card = await stage.card(task := run.task("reply"))
    await task.mark_failed()
    await stage.closes(card, "Closed with no answer")
    await task.clear()

    await stage.closes(await stage.card(timing_out), "Timed out with no answer")
    again = await stage.card(task, 1)
    assert ("attempt 2" in again.text, "Approve" in again.buttons) == (True, True)
