"""Secrets, failed notifiers and unusual runs, from a real Airflow to the card."""

import asyncio
import json
from dataclasses import replace

import pytest

from hitl_slack.handoff import XCOM_KEY
from hitl_slack_bot.core.snapshot import Missing, TaskPath
from hitl_slack_bot.sources.airflow import AirflowClient, Password
from hitl_slack_bot.sources.hitl.client import HitlClient
from tests.end_to_end.stage import ENDED, Run
from tests.support.airflow import PARTNER_API_KEY, RELEASE

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.core_flow]

ROUTES = """
[[route]]
dags = "plain"
channel = "#approvals"
approvers = ["everyone"]
self_approval = false

[[route]]
channel = "#approvals"
approvers = ["everyone"]

[people]
"requester@example.com" = "requester"
"""
SETTINGS = {"HITL_SLACK_LOG_LEVEL": "debug"}


@pytest.mark.starts("secrets")
async def test_a_secret_reaches_neither_slack_nor_the_handoff_nor_the_store(stage, run):
    tasks = {name: run.task(name) for name in ("notified", "routed", "form", "review")}
    cards = {name: await stage.card(task) for name, task in tasks.items()}
    await stage.until(lambda: [each for each in stage.messages() if "Labelled?" in each.text and each.buttons])

    assert PARTNER_API_KEY in (await tasks["notified"].request())["subject"]
    assert "Use ***?" in cards["notified"].text
    assert "Call the partner with ***" in cards["review"].text
    for name in ("notified", "routed"):
        assert "Approve" in cards[name].buttons
        assert "Send *** now." in cards[name].text
    assert "hold a secret" in cards["form"].text
    await tasks["form"].wait_until_answerable()
    await tasks["form"].answer(f"Keep {PARTNER_API_KEY}", {"note": PARTNER_API_KEY})
    await stage.closes(cards["form"], "by approver")

    handoffs = [await task.xcom(XCOM_KEY) for task in (tasks["notified"], tasks["form"], run.task("labelled", 0))]
    assert all(handoffs)
    assert PARTNER_API_KEY not in json.dumps(handoffs) + str(stage.slack.calls) + stage.bot.output
    stored = b"".join(file.read_bytes() for file in stage.folder.rglob("*.db*"))
    assert b"Use ***?" in stored
    assert PARTNER_API_KEY.encode() not in stored


@pytest.mark.starts("swallowed")
async def test_a_notifier_whose_failure_is_swallowed_leaves_the_request_closed_to_slack(stage, run):
    card = await stage.card(run.task("review"))
    assert "notifier failed" in card.text
    assert card.buttons == ENDED
    assert "layoffs" not in card.text


@pytest.mark.starts("asks_late")
async def test_a_first_question_on_a_later_try_can_be_answered(stage, run):
    card = await stage.card(run.task("ask"))
    assert "attempt 2" in card.text
    assert "Ready now?" in card.text
    assert "Approve" in card.buttons


@pytest.mark.starts("triggers_plain")
async def test_whoever_started_the_triggering_dag_cannot_approve(stage, run):
    child = Run(replace(run.blocking, dag_id="plain", run_id=f"child-of-{run.run_id}"))
    card = await stage.card(child.task("ask"))
    if RELEASE < (3, 2):
        assert "does not say who" in card.text
        assert card.buttons == ENDED
    else:
        await stage.requester.click(card, "Approve")
        await stage.told(stage.requester, "You started this run")


async def test_a_run_id_with_a_slash_gets_a_card_that_closes_when_the_request_ends(stage):
    run = Run(await asyncio.to_thread(stage.airflow.trigger, "short_wait", run_id="in/2027_01%.csv"))
    card = await stage.card(run.task("ask"))
    assert ("Load *** now?" if RELEASE >= (3, 2) else "can be read only in Airflow") in card.text
    assert "has a slash" in card.text
    await stage.closes(card, "Reject")

    client = HitlClient(AirflowClient(stage.airflow.url, Password("bot", "bot")))
    try:
        assert await client.read(TaskPath(dag_id="short_wait", run_id="in/other", task_id="ask")) == Missing(
            task_exists=False
        )
    finally:
        await client.airflow.aclose()
