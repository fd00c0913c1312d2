"""Who decides: votes, self-approval, identity and link-only cards."""

from dataclasses import replace

import httpx
import pytest

from hitl_slack_bot.core.routes import Route
from hitl_slack_demo.sandbox.model import Person
from tests.support.fake_airflow import _Refusal, notifier, param
from tests.support.world import BY_ID, MANAGERS, story

TWO = Route(channel="#approvals", approvers=("everyone",), approvals=2)
BY_ROLE = Route(channel="#approvals")
AMOUNT = {"amount": param(100, type="integer")}


@story(TWO)
async def test_the_second_approver_agrees_to_exactly_what_the_first_entered(world):
    task = world.airflow.ask(params=AMOUNT)
    card = await world.card()
    before_any_vote = card.copy()
    await world.vote(world.approver, card, entries={"amount": "250"})
    assert "1 of 2" in card.text and "250" in card.text

    await world.vote(world.second, before_any_vote, entries={"amount": "999"})
    assert "different answer" in world.told(world.second)[0]
    await world.vote(world.approver, card, "Approve too")
    assert "already counted" in world.told(world.approver)[0]
    assert task.patches == []

    await world.restart()
    await world.vote(world.second, card, "Approve too")
    assert task.answer.values == {"amount": 250}
    assert task.patches[0].query["slack_user"] == "U0APPROVER,U0SECOND"
    assert [record.result for record in await world.audit()] == ["voted", "refused", "refused", "answered"]


@story(TWO)
async def test_agreeing_to_a_withdrawn_answer_does_not_count_for_the_next_one(world):
    task = world.airflow.ask(params=AMOUNT)
    card = await world.card()
    await world.vote(world.approver, card, entries={"amount": "1"})
    as_read = card.copy()
    await world.vote(world.approver, card, "Withdraw my vote")
    await world.vote(world.approver, card, entries={"amount": "1000000"})
    await world.vote(world.second, as_read, "Approve too")
    assert task.patches == []
    assert "withdrawn" in world.told(world.second)[0]


@story(TWO)
async def test_one_reject_ends_an_approval(world):
    task = world.airflow.ask()
    await world.vote(world.approver, card := await world.card())
    await world.vote(world.second, card, "Reject")
    assert task.answer.options == ("Reject",)


@story(TWO)
async def test_votes_end_with_the_attempt(world):
    task = world.airflow.ask()
    await world.vote(world.approver, await world.card())
    task.clear()
    await world.vote(world.second, card := await world.card("attempt 2"))
    assert task.patches == []
    assert "1 of 2" in card.text and "U0SECOND" in card.text and "U0APPROVER" not in card.text


@pytest.mark.parametrize("mode", ["bot", "person"])
@story(TWO, people={"U0APPROVER": "approver", "U0SECOND": "approver"}, replicas=0)
async def test_two_slack_accounts_of_one_airflow_user_count_once(world, mode):
    world.routing = replace(world.routing, answer_as=mode)
    await world.start()
    task = world.airflow.ask()
    await world.vote(world.approver, card := await world.card())
    await world.vote(world.second, card, "Approve too")
    assert task.patches == []
    assert "1 of 2" in card.text and "already counted" in world.told(world.second)[0]


@story(replace(MANAGERS, approvers=("@release-managers", "U0VIEWER"), approvals=2))
async def test_the_vote_of_someone_who_has_since_lost_the_right_does_not_count(world):
    task = world.airflow.ask()
    await world.vote(world.approver, card := await world.card())
    world.slack.deactivate("U0APPROVER")
    await world.settle(60)
    await world.vote(world.second, card, "Approve too")
    assert task.patches == []
    assert "Approve" in card.buttons
    assert [record.result for record in await world.audit()] == ["voted", "withdrew", "refused"]


@story()
async def test_someone_removed_from_the_group_loses_the_right_within_a_minute(world):
    task = world.airflow.ask()
    card = await world.card()
    world.slack.set_group("release-managers", ["U0SECOND"], id="S0RELEASE")
    await world.settle(60)
    await world.vote(world.approver, card)
    assert task.patches == []
    assert "not an approver" in world.told(world.approver)[0]


@story()
async def test_new_routes_bind_cards_that_are_already_open(world):
    task = world.airflow.ask(body="Salaries attached")
    stale = (card := await world.card()).copy()
    await world.restart(replace(MANAGERS, link_only=True))
    await world.vote(world.approver, stale)
    assert task.patches == []
    assert "Salaries" not in card.text and card.buttons == ["Open in Airflow"]


@story(replace(TWO, approvals=1, self_approval=False), people={"requester@example.com": "requester"})
async def test_whoever_started_the_run_cannot_approve_it(world):
    task = world.airflow.ask(starter="requester", subject="Known")
    world.airflow.ask(starter="root", subject="Unknown")
    world.airflow.ask(subject="Scheduled")
    await world.vote(world.requester, await world.card("Known"))
    assert task.patches == []
    assert "You started this run" in world.told(world.requester)[0]
    assert "cannot tell who root is" in (await world.card("Unknown")).text
    assert "Approve" in (await world.card("Scheduled")).buttons


@story(replace(MANAGERS, confirm=True))
async def test_confirm_asks_before_a_button_answers(world):
    world.airflow.ask()
    assert "Publish the report?" in (await world.approver.click(await world.card(), "Approve")).confirm


@pytest.mark.parametrize(
    "handoff",
    [notifier(link_only=True), notifier(four_eyes=True), {"version": 2}, "s3://bucket/xcom", notifier(approvers="7 x")],
)
@story(replace(MANAGERS, remind_after=5, notify_starter=True), people={"U0REQUESTER": "requester"})
async def test_link_only_and_unreadable_handoffs_keep_body_options_and_values_out_of_slack(world, handoff):
    asked = {"body": "HIDDEN", "options": ["HIDDEN a", "b"], "defaults": ["HIDDEN a"], "params": {"x": param("HIDDEN")}}
    task = world.airflow.ask(handoff=handoff, starter="requester", timeout=100, **asked)
    card = await world.card()
    await world.approver.open_home()
    await world.settle(90)
    assert card.buttons == ["Open in Airflow"]
    task.answer_in_ui(values={"x": "HIDDEN too"})
    await world.settle()
    assert "Answered by admin" in card.text
    assert "HIDDEN" not in str(world.slack.calls)


@story()
async def test_a_handoff_that_fails_to_load_is_not_taken_for_none(world):
    def fail(call):
        if call.operation == "get_xcom_entry":
            raise httpx.ReadError("reset")

    world.airflow.before_call = fail
    world.airflow.ask(handoff=notifier(approvers=["U0SECOND"]))
    await world.settle()
    assert world.messages() == []
    world.airflow.before_call = None
    await world.vote(world.approver, await world.card())
    assert "not an approver" in world.told(world.approver)[0]


@story()
async def test_a_branch_that_would_fail_the_task_is_not_offered(world):
    world.airflow.ask(options=["load", "typo"], handoff=lambda task: notifier()(task) | {"failing_options": ["typo"]})
    assert (await world.card()).buttons == ["load", "Open in Airflow"]


@story(BY_ROLE, answer_as="person")
async def test_as_the_person_airflow_decides_and_records_them(world):
    task = world.airflow.ask()
    card = await world.card()
    world.slack.add_person(Person("U0NEW", "Newcomer", "newcomer@example.com"))
    newcomer = world.person("U0NEW")
    world.airflow.add_user("guest")
    for person, reason in ((world.viewer, "role"), (newcomer, "No Airflow user"), (world.guest, "No Airflow user")):
        await world.vote(person, card)
        assert reason in world.told(person)[0]
    assert task.patches == []
    await world.vote(world.approver, card)
    assert task.answered_by == "approver"
    assert (await world.audit())[-1].airflow_user == "approver"


@story(BY_ROLE, answer_as="person")
async def test_assignees_are_named_and_notified_once(world):
    task = world.airflow.ask(assignees=["second-approver", "admin"])
    card = await world.card("assigned to second-approver, admin")
    await world.restart()
    await world.vote(world.approver, card)
    assert [each.who for each in world.slack.notifications] == ["U0SECOND"]
    assert "assigned to others" in world.told(world.approver)[0]
    assert task.patches == []


@story(BY_ROLE, answer_as="person")
async def test_with_the_plugin_missing_nothing_is_answered_least_of_all_as_the_bot(world):
    task = world.airflow.ask()
    card = await world.card()
    world.airflow.plugin = False
    await world.vote(world.approver, card)
    assert task.answer is None
    assert "doctor" in world.told(world.approver)[0]


@story(replace(BY_ROLE, self_approval=False), answer_as="person")
async def test_with_the_plugin_missing_a_request_still_gets_a_card(world):
    world.airflow.plugin = False
    world.airflow.ask(assignees=["approver"], starter="requester")
    assert (await world.card()).buttons == ["Open in Airflow"]


@story(BY_ROLE, answer_as="person", version="3.4.1")
async def test_a_form_never_waits_for_airflow_and_an_acknowledgement_calls_nobody(world):
    world.airflow.ask(params=AMOUNT)
    card = await world.card()
    world.airflow.delay = 8
    clicked = world.now()
    await world.approver.click(card, "Approve")
    await world.approver.wait_for_modal()
    assert world.now() - clicked < 0.1
    assert (await world.approver.submit()).latency < world.slack.delay


@story(MANAGERS, answer_as="person")
async def test_someone_who_is_no_approver_never_takes_the_buttons_away(world):
    _, card = await world.answerable_card()
    world.airflow.down = True
    await world.viewer.click(card, "Approve")
    await world.settle(120)
    assert "Approve" in card.buttons, card.text
    assert card.edits == 0


@story()
async def test_a_handoff_that_the_bot_may_not_read_makes_the_card_link_only(world):
    def forbidden(call):
        raise _Refusal(403, "Forbidden")

    world.airflow._get_xcom_entry = forbidden
    world.airflow.ask()
    await world.settle(120)
    assert [card.buttons for card in world.messages()] == [["Open in Airflow"]]


@story(replace(BY_ID, approvals=2, self_approval=False), people={"U0SECOND": "second-approver"})
async def test_the_starter_does_not_count_towards_the_approvers_needed(world):
    world.airflow.ask(starter="second-approver")
    assert "fewer than that" in (await world.card()).text


@story(replace(BY_ID, approvers=("everyone",), approvals=3))
async def test_votes_that_now_suffice_do_not_leave_a_card_at_two_of_two(world):
    task, card = await world.answerable_card()
    for person, label in ((world.approver, "Approve"), (world.second, "Approve too")):
        await person.click(card, label)
        await world.settle(5)
    await world.restart(replace(BY_ID, approvals=2))
    await world.settle()
    assert task.patches[0].query["slack_user"] == "U0APPROVER,U0SECOND"
    assert "Approved by" in card.text


@story(replace(MANAGERS, self_approval=False), version="3.4.1", people={"requester@example.com": "requester"})
async def test_as_the_bot_a_starter_known_by_display_name_gets_advice_that_works(world):
    world.airflow.ask(starter="Release Requester")
    card = await world.card("exactly that name")
    world.routing = replace(world.routing, people={"requester@example.com": "Release Requester"})
    await world.restart()
    await world.until(lambda: "Approve" in card.buttons)


@story(Route(channel="#approvals", approvals=2), answer_as="person")
async def test_fewer_assignees_than_approvals_makes_the_card_link_only(world):
    _, card = await world.answerable_card(assignees=["approver"])
    assert card.buttons == ["Open in Airflow"] and "assigned to fewer" in card.text


@story(Route(channel="#approvals", approvers=("guest@example.com", "U0SECOND"), remind_after=60))
async def test_a_guest_named_by_email_is_neither_pointed_to_nor_reminded(world):
    _, card = await world.answerable_card()
    await world.viewer.click(card, "Approve")
    await world.settle(90)
    assert "U0SECOND" in card.replies[0].text
    assert "U0GUEST" not in card.replies[0].text + world.told(world.viewer)[0]


@story(replace(BY_ID, remind_after=60), answer_as="person")
async def test_approvers_are_not_reminded_of_what_is_assigned_to_someone_outside_slack(world):
    _, card = await world.answerable_card(assignees=["admin"])
    await world.settle(90)
    assert "Still waiting" in card.replies[0].text and world.slack.notifications == []
