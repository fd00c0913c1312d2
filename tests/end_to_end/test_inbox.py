"""Home, /approvals, reminders, mapped tasks and direct messages."""

import pytest

from tests.end_to_end.stage import PATIENCE

pytestmark = pytest.mark.asyncio(loop_scope="module")
starts = pytest.mark.starts

ROUTES = """
[[route]]
dags = "handle_bad_rows"
approvers = ["viewer@example.com"]

[[route]]
dags = "several_options"
channel = "#approvals"
approvers = ["requester@example.com"]

[[route]]
dags = "drop_old_tables"
channel = "#deploys"
approvers = ["second-approver@example.com"]
remind_after = "3s"

[[route]]
dags = "approval"
approvers = ["approver@example.com"]
notify_starter = true

[[route]]
approvers = ["@release-managers"]

[people]
"requester@example.com" = "requester"
"""


@starts("handle_bad_rows")
async def test_home_lists_what_a_person_may_answer_and_then_their_decision(stage, run):
    person = stage.viewer
    await stage.card(run.task("decide"))
    home = await person.open_home(PATIENCE)
    assert "Waiting for you: 1" in home.text
    await person.click(home, "Fetch it again")
    await run.task("fetch_again").wait_for_state("success")
    await stage.until(lambda: "Nothing is waiting" in person.home.text and "Answered “Fetch it" in person.home.text)


@starts("several_options")
async def test_the_slash_command_gives_the_same_list(stage, run):
    person, card = stage.requester, await stage.card(task := run.task("ask"))
    await person.command("/approvals")
    await stage.until(lambda: person.modal and "Waiting for you: 1" in person.modal.text)
    await person.click(person.modal, "Safe")
    assert (await task.result())["chosen_options"] == ["Safe"]
    await stage.closes(card, "Answered “Safe”")


@starts("drop_old_tables")
async def test_a_reminder_in_the_thread_mentions_who_has_to_answer(stage, run):
    card = await stage.card(run.task("approve"))
    [reminder] = await stage.until(lambda: card.replies)
    assert "Still waiting" in reminder.text
    assert [each.who for each in stage.slack.notifications if each.message is reminder] == [stage.second_approver.id]


@starts("promote_services")
async def test_approve_all_answers_every_index_of_a_mapped_task(stage, run):
    [parent] = await stage.until(lambda: [each for each in stage.messages() if "2 waiting" in each.text])
    confirmation = await stage.open_form(stage.approver, parent, "Approve all")
    assert "to 2 requests?" in confirmation.text
    await stage.approver.submit()

    for index in range(2):
        assert (await run.task("promote", index).result())["chosen_options"] == ["Approve"]
    await stage.closes(parent, "2 approved")
    await stage.told(stage.approver, "Airflow has your answer for 2 of 2")
    await stage.until(lambda: sum("Approved by" in reply.text for reply in parent.replies) == 2)


@starts("approval", channel="approver@example.com")
async def test_a_request_goes_to_one_person_and_its_starter_hears_the_outcome(stage, run):
    card = await stage.card(run.task("ask"))
    assert card in stage.approver.private_messages
    await stage.approver.click(card, "Approve")
    await run.task("after").wait_for_state("success")
    assert "Approved by" in (await stage.told(stage.requester, f"your run {run.run_id} of approval")).text
