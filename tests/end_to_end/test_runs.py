"""Following a run, a paused DAG, and `hitl-slack status`."""

import asyncio
import json

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

ROUTES = """
[[route]]
dags = "failing_rollout"
channel = "#approvals"
approvers = ["approver@example.com"]
"""


async def test_a_card_says_that_its_dag_is_paused_and_then_where_its_run_failed(stage):
    run, unrouted = await stage.trigger("failing_rollout"), await stage.trigger("several_options")
    card = await stage.card(run.task("ask"))
    await asyncio.to_thread(stage.airflow.driver.set_paused, "failing_rollout", True)
    try:
        await unrouted.task("ask").wait_until_asking()
        await stage.serves("/metrics", 'hitl_slack_unrouted_requests{airflow=""} 1.0')
        listed = {each["run_id"]: each for each in json.loads(await stage.bot.command("status", "--format=json"))}
        shown = listed[run.run_id]
        assert (shown["paused"], shown["waits_for"], shown["problem"]) == (True, ["approver@example.com"], None)
        assert listed[unrouted.run_id]["problem"]["kind"] == "unrouted"

        await stage.until(lambda: "is paused" in card.text)
        await stage.approver.click(card, "Approve")
        await stage.closes(card, "Approved")
        assert "is paused" in card.text
    finally:
        await asyncio.to_thread(stage.airflow.driver.set_paused, "failing_rollout", False)
    await stage.until(lambda: "The run failed at rollout" in card.text and card.replies)
    assert [each.who for each in stage.slack.notifications] == [stage.approver.id]
