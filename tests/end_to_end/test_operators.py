"""Every operator, and every way that a request can end, with the bot answering as itself."""

import asyncio
import json

import pytest

from tests.end_to_end.stage import ENDED, fail_open_runs
from tests.support.airflow import RELEASE

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.core_flow]
starts = pytest.mark.starts

ROUTES = """
[[route]]
dags = ["drop_old_tables", "several_options", "assigned_to_the_bot"]
channel = "#deploys"
approvers = ["approver@example.com"]

[[route]]
approvers = ["@release-managers"]
"""


@starts("publish_report")
async def test_the_notifiers_message_becomes_the_card_and_approve_runs_the_next_task(stage, run):
    task = run.task("approve")
    card = await stage.card(task)
    assert card.ts in json.dumps(await task.xcom("hitl_slack"))
    assert "$448,950" in card.text and "started by requester" in card.text

    await stage.approver.click(card, "Approve")

    await stage.closes(card, "Approved by")
    assert "in Slack" in card.text
    assert await run.task("publish").result() == "Published, approved by answerbot"
    assert [each for each in stage.messages() if "weekly sales report" in each.text] == [card]


@starts("drop_old_tables")
async def test_a_route_posts_a_request_with_no_notifier_and_reject_skips_the_next_task(stage, run):
    card = await stage.card(run.task("approve"))
    assert card in stage.sandbox.messages("#deploys")
    await stage.approver.click(card, "Reject")
    await stage.closes(card, "Rejected by")
    await run.task("drop").wait_for_state("skipped")


@starts("several_options")
async def test_one_of_several_options_is_chosen_and_both_audits_name_the_slack_user(stage, run):
    card = await stage.card(task := run.task("ask"))
    assert card.buttons == ["Fast", "Cheap", "Safe", *ENDED]
    await stage.approver.click(card, "Cheap")
    assert (await task.result())["chosen_options"] == ["Cheap"]
    await stage.closes(card, "Answered “Cheap”")

    [event] = [each for each in await run.event_logs() if each["event"] == "update_hitl_detail"]
    assert (event["owner"], json.loads(event["extra"])["slack_user"]) == ("answerbot", stage.approver.id)
    [record] = await stage.audit("--dag", run.dag_id)
    assert (record["result"], record["slack_user"], record["options"]) == ("answered", stage.approver.id, ["Cheap"])


@starts("handle_bad_rows")
async def test_a_branch_runs_the_chosen_task_alone(stage, run):
    await stage.second_approver.click(await stage.card(run.task("decide")), "Quarantine the file")
    await run.task("quarantine").wait_for_state("success")
    assert [await run.task(other).state() for other in ("load_rest", "fetch_again")] == ["skipped", "skipped"]


@starts("plan_rollout")
async def test_a_forms_values_reach_the_next_task(stage, run):
    await stage.open_form(stage.approver, card := await stage.card(run.task("plan")), "Respond…")
    await stage.approver.submit({"First region": "ap-south", "Share of traffic (%)": "35", "Start on": "2028-03-01"})
    values = {"region": "ap-south", "traffic": 35, "auto_rollback": True, "start_on": "2028-03-01", "note": ""}
    assert await run.task("roll_out").result() == values
    await stage.closes(card, "ap-south")


@starts("custom_operator")
async def test_a_custom_operator_on_hitl_trigger_is_answered(stage, run):
    await stage.approver.click(await stage.card(task := run.task("ask")), "Sign")
    assert await task.result() == ["Sign"]


@starts("approval")
async def test_a_non_approver_is_told_who_can_and_an_answer_in_airflow_closes_the_card(stage, run):
    card = await stage.card(task := run.task("ask"))
    await stage.viewer.click(card, "Approve")
    refusal = await stage.told(stage.viewer, "not an approver")
    assert stage.second_approver.id in json.dumps(refusal.blocks)
    assert not (await task.request())["response_received"]

    await task.wait_until_answerable()
    await task.answer("Reject", user="admin")
    await stage.closes(card, "Rejected by admin in Airflow")


@starts("grant_access")
async def test_a_request_assigned_to_a_person_is_link_only_for_the_bot(stage, run):
    card = await stage.card(run.task("choose_datasets"))
    assert card.buttons == ENDED
    assert "the bot's account is not one of them" in card.text


@starts("assigned_to_the_bot")
async def test_a_request_assigned_to_the_bots_account_is_answered(stage, run):
    await stage.approver.click(await stage.card(task := run.task("ask")), "Approve")
    assert (await task.result())["responded_by_user"]["id"] == "answerbot"


@starts("timeouts")
async def test_a_timeout_takes_the_default_or_fails_the_task(stage, run):
    with_default, without = run.task("with_default"), run.task("without_default")
    await stage.closes(await stage.card(with_default), "Timed out and took the default, “Approve”")
    await stage.closes(await stage.card(without), "Timed out with no answer")
    assert (await with_default.result())["chosen_options"] == ["Approve"]
    await without.wait_for_state("failed")


@starts("approval")
async def test_a_task_marked_failed_closes_its_card(stage, run):
    card = await stage.card(task := run.task("ask"))
    await task.mark_failed()
    await stage.closes(card, "Closed with no answer: the task failed")


@starts("approval")
async def test_a_deleted_run_closes_its_card(stage, run):
    card = await stage.card(run.task("ask"))
    # Airflow deletes only a run that has ended, which the bot must not see first.
    stage.bot.freeze()
    try:
        await asyncio.to_thread(fail_open_runs, stage.airflow, only=run.run_id)
        await run.delete()
    finally:
        stage.bot.wake()
    await stage.closes(card, "the run or DAG was deleted")


@starts("refund")
async def test_after_a_clear_only_the_new_card_answers(stage, run):
    first = await stage.card(task := run.task("ask"))
    stale = first.copy()
    await stage.open_form(stage.second_approver, first, "Approve")
    await task.clear()

    second = await stage.card(task, 1)
    await stage.closes(first, "cleared")
    assert "Refund 200 euros?" in second.text and "Refund 100" not in second.text
    await stage.second_approver.submit({"reference": "from the old form"})
    await stage.told(stage.second_approver, "Your answer was not used")
    await stage.approver.click(stale, "Approve")
    await stage.told(stage.approver, "Your answer was not used")
    assert not (await task.request())["response_received"]

    await stage.open_form(stage.approver, second, "Approve")
    await stage.approver.submit({"reference": "from the new form"})
    assert (await task.result())["params_input"] == {"reference": "from the new form"}


@pytest.mark.skipif(RELEASE < (3, 4), reason="a task group can loop from Airflow 3.4 on")
@starts("loops")
async def test_each_pass_of_a_loop_gets_its_own_card(stage, run):
    for number, option in enumerate(["Again", "Enough"]):
        await stage.approver.click(card := await stage.card(run.task("review.ask"), number), option)
        await stage.closes(card, f"Answered “{option}”")


@pytest.mark.skipif(RELEASE < (3, 4), reason="a task group can loop from Airflow 3.4 on")
@starts("loops_over_mapped")
async def test_each_pass_of_a_loop_gets_its_own_parent_for_a_mapped_task(stage, run):
    def parents(saying=""):
        return [each for each in stage.messages() if "rollout.wave: " in each.text and saying in each.text]

    for _ in range(2):
        [parent] = await stage.until(lambda: parents("2 waiting"))
        await stage.open_form(stage.approver, parent, "Approve all")
        await stage.approver.submit()
        await stage.closes(parent, "2 approved")
    assert ["2 requests" in each.text for each in parents()] == [True, True]


@pytest.mark.skipif(RELEASE < (3, 4), reason="one attempt can ask twice from Airflow 3.4 on")
@starts("asks_twice")
async def test_one_attempt_that_asks_twice_gets_two_cards(stage, run):
    size = await stage.card(task := run.task("ask"))
    stale = size.copy()
    await stage.approver.click(size, "Large")
    colour = await stage.card(task, 1)
    await stage.second_approver.click(stale, "Small")
    await stage.told(stage.second_approver, "Which size?")
    await stage.approver.click(colour, "Blue")
    assert await task.result() == ["Large", "Blue"]
    await stage.closes(size, "Answered “Large”")
    await stage.closes(colour, "Answered “Blue”")
