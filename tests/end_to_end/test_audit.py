"""A decision's evidence and chain, from a bot process on a real Airflow."""

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

ROUTES = '[[route]]\ndags = "publish_report"\napprovers = ["@release-managers"]\n'
SETTINGS = {"HITL_SLACK_NAME": "prod"}


@pytest.mark.starts("publish_report")
async def test_a_decision_keeps_its_evidence_and_the_logged_head_verifies(stage, run):
    await stage.approver.click(card := await stage.card(run.task("approve")), "Approve")
    await stage.closes(card, "Approved by")

    [record] = await stage.audit("--full", "--dag", run.dag_id)
    assert "$448,950" in record["evidence"]["shown"]["body"]
    assert record["evidence"]["rules"]["route"]["approvers"] == ["@release-managers"]
    assert (record["deployment"], record["route"]) == ("prod", "dags=publish_report")
    assert record["card"].endswith(f"/archives/{card.channel}/p{card.ts.replace('.', '')}")
    assert record["asked_at"] < record["at"]
    head = (await stage.bot.logged("audit chain"))["head"]
    assert head == f"1:{record['hash']}"
    assert "It holds the head that you gave" in await stage.bot.command("audit", "--verify", head)
