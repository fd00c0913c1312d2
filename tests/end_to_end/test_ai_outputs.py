"""The common-ai provider's output reviews and tool approvals, on a real Airflow."""

import pytest
import pytest_asyncio

from hitl_slack.handoff import XCOM_KEY
from hitl_slack_demo.airflow_install import has_ai_provider
from tests.support.airflow import PARTNER_API_KEY, VERSION

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.skipif(not has_ai_provider(VERSION), reason="needs the common-ai provider"),
]

ROUTES = """
[[route]]
channel = "#approvals"
approvers = ["everyone"]
"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def run(stage):
    return await stage.trigger("ai_outputs")


async def test_each_kind_is_answered_and_its_task_gets_what_was_meant(stage, run):
    """One test, so that the tasks' waits overlap."""
    person = stage.approver
    tasks = {name: run.task(name) for name in ("retried", "long", "typed", "branch", "tool")}
    await stage.card(tasks["retried"])
    await tasks["retried"].clear()
    cards = {name: await stage.card(task) for name, task in tasks.items()}

    assert "or it is approved automatically" in cards["long"].text
    report = (await tasks["long"].request())["params"]["output"]["value"]
    form = await stage.open_form(person, cards["long"], "Approve")
    second = form.inputs[1]["element"]["initial_value"]
    await person.submit({"Output (2 of 2)": second.replace("Paragraph 13", "Finally")})

    await stage.open_form(person, cards["typed"], "Approve")
    refused = await person.submit({"Output": '{"title": "Late", "priority": "high"}'})
    assert "whole number" in refused.errors["Output"]
    await person.submit({"Output": '{"title": "Late", "priority": 2}'})

    assert "Chosen branch\nbilling" in cards["branch"].text
    await stage.open_form(person, cards["branch"], "Approve")
    await person.submit({"Output": "tech"})

    assert "Call refund\norder: 17\nnote:\n  │ Damaged\n  │ in transit" in cards["tool"].text
    await stage.open_form(person, cards["tool"], "Reject")
    await person.submit({"Your reason": "Ask for a photo first"})

    again = await stage.card(tasks["retried"], nth=1)
    assert "Output\nDraft 2" in again.text
    await stage.open_form(person, again, "Approve")
    await person.submit()

    edited = second.replace("Paragraph 13", "Finally").replace("\r\n", "\n")
    assert await tasks["long"].result() == report.replace(second, edited)
    await stage.closes(cards["long"], "Output, edited")
    assert await tasks["typed"].result() == {"title": "Late", "priority": 2}
    assert await run.task("tech").wait_for_state("success", "skipped") == "success"
    assert await tasks["tool"].result() == "I was told: Ask for a photo first"
    assert await tasks["retried"].result() == "Draft 2"


async def test_the_card_leads_with_the_output_and_the_prompt_is_behind_show_all(stage, run):
    card = await stage.card(run.task("fenced"))

    assert "Output\nRun this:\n\n```sql\nSELECT a*b*c FROM t;\n```\n\n✅ **Approved** by <!channel>" in card.text
    assert "Go." not in card.text
    assert "Prompt\nUse ***.\n\nGo." in (await stage.open_form(stage.approver, card, "Show all")).text


async def test_an_output_that_repeats_a_secret_cannot_be_edited_in_slack(stage, run):
    card = await stage.card(task := run.task("secret"))

    assert "I was told: Repeat *** now" in card.text
    assert "Approve" not in card.buttons
    assert PARTNER_API_KEY not in str(await task.xcom(XCOM_KEY)) + str(stage.slack.calls) + stage.bot.output
