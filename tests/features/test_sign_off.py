"""Named parts, separation of duties, reasons and deputies, and endings that go round them."""

from dataclasses import replace

import pytest

from hitl_slack.rules import Part
from hitl_slack_bot.core.routes import Route
from tests.support.fake_airflow import notifier, param
from tests.support.world import BY_ID, MANAGERS, OPEN, SLOW, story

FINANCE = Part("Finance", ("@release-managers",))
SECURITY = Part("Security", ("requester@example.com",))
BOTH = Route(channel="#approvals", sign_off=(FINANCE, SECURITY))
IN_ORDER = replace(BOTH, in_order=True)
TWO = replace(MANAGERS, approvals=2)
AFTER_MANAGER = replace(MANAGERS, tasks=("pay",), not_approver_of=("manager",))


def pinged(world):
    return [each.who for each in world.slack.notifications]


@story(BOTH)
async def test_two_from_one_part_do_not_pass_and_the_card_says_whom_it_waits_for(world):
    task, card = await world.answerable_card()
    assert "Finance: waits for 1 of @release-managers" in card.text and pinged(world) == []
    await world.vote(world.approver, card)
    await world.vote(world.second, card, "Approve too")
    assert task.patches == [] and "It waits for “Security”" in world.told(world.second)[0]
    assert "✅ Finance: @U0APPROVER" in card.text and "Security: waits for 1 of requester@example.com" in card.text
    await world.vote(world.requester, card, "Approve too")
    assert "Approved by @U0APPROVER (Finance), @U0REQUESTER (Security)" in card.text
    audited = [(each.result, each.part) for each in await world.audit()]
    assert audited == [("voted", "Finance"), ("refused", None), ("answered", "Security")]


@pytest.mark.parametrize("in_order", [False, True])
@story(replicas=0)
async def test_someone_in_two_groups_counts_where_they_are_needed(world, in_order):
    await world.restart(replace(BOTH, sign_off=(FINANCE, Part("Security", ("U0APPROVER",))), in_order=in_order))
    _, card = await world.answerable_card()
    await world.vote(world.approver, card)
    await world.vote(world.approver, card, "Approve too")
    assert "already counted" in world.told(world.approver)[0]
    await world.vote(world.second, card, "Approve too")
    assert "@U0APPROVER (Security), @U0SECOND (Finance)" in card.text
    audited = [(each.result, each.slack_user, each.part) for each in await world.audit() if each.part]
    assert audited[1:] == [("reassigned", "U0APPROVER", "Security"), ("answered", "U0SECOND", "Finance")]


@story(replace(IN_ORDER, remind_after=600), timing=SLOW)
async def test_in_order_each_part_is_told_listed_and_reminded_only_when_it_opens(world):
    task, card = await world.answerable_card()
    assert pinged(world) == ["U0APPROVER", "U0SECOND"] and "Security: opens after Finance" in card.text
    assert "Nothing is waiting" in (await world.requester.open_home()).text
    await world.vote(world.requester, card)
    assert "not open yet" in world.told(world.requester)[0]

    await world.vote(world.approver, card)
    assert "Waiting for you: 1" in (await world.requester.open_home()).text
    assert "Nothing is waiting" in (await world.second.open_home()).text
    await world.settle(600)
    assert pinged(world)[2:] == ["U0REQUESTER"] * 2
    await world.vote(world.requester, card, "Approve too")
    assert task.answer


@story(IN_ORDER)
async def test_a_part_that_is_not_open_may_still_reject(world):
    task, card = await world.answerable_card()
    await world.vote(world.requester, card, "Reject")
    assert task.answer.options == ("Reject",)


@story(BOTH)
async def test_bulk_answers_follow_the_parts(world):
    tasks = [world.ask_index(number) for number in (0, 25)]
    parent = await world.card("2 waiting")
    for person in (world.approver, world.second, world.requester):
        assert not any(task.answer for task in tasks)
        await world.approve_all(person, parent)
        await world.settle()
    assert all(task.answer for task in tasks) and "fill no open place" in world.told(world.second)[0]


@story(replace(MANAGERS, approvers=("@release-managers", "U0REQUESTER")))
async def test_a_notifiers_sign_off_asks_for_more_and_admits_nobody(world):
    def asking(*names):
        return notifier(sign_off=[{"name": name, "approvers": [name]} for name in names])

    task, card = await world.answerable_card(subject="Within", handoff=asking("U0REQUESTER", "U0SECOND"))
    _, beyond = await world.answerable_card(subject="Beyond", handoff=asking("U0VIEWER"))
    assert "Too few people may sign for “U0VIEWER”" in beyond.text
    await world.vote(world.approver, card)
    await world.vote(world.second, card)
    assert task.patches == [] and "fill no open place" in world.told(world.approver)[0]
    await world.vote(world.requester, card, "Approve too")
    assert task.answer


@story(BOTH)
async def test_a_vote_follows_its_voter_from_one_group_to_another(world):
    await world.restart(replace(BOTH, sign_off=(FINANCE, Part("Security", ("@security",)))))
    world.slack.set_group("security", ["U0REQUESTER"])
    task, card = await world.answerable_card()
    await world.vote(world.approver, card)
    world.slack.set_group("release-managers", ["U0SECOND"], id="S0RELEASE")
    world.slack.set_group("security", ["U0REQUESTER", "U0APPROVER"])
    await world.settle(100)
    assert "✅ Security: @U0APPROVER" in card.text
    await world.vote(world.requester, card, "Approve too")
    assert task.patches == []


@story(replace(BOTH, sign_off=(FINANCE, replace(SECURITY, deputies=("U0VIEWER",))), escalate_after=600), timing=SLOW)
async def test_a_deputy_is_told_and_may_sign_once_it_has_escalated(world):
    _, card = await world.answerable_card()
    await world.vote(world.approver, card)
    await world.vote(world.viewer, card, "Approve too")
    assert "not an approver" in world.told(world.viewer)[0]
    await world.settle(600)
    assert pinged(world) == ["U0VIEWER"] and "Deputies may answer" in card.replies[0].text
    await world.vote(world.viewer, card, "Approve too")
    assert "@U0VIEWER (Security, deputy)" in card.text and (await world.audit())[-1].deputy


@story(replace(MANAGERS, approvers=("U0APPROVER",), deputies=("U0VIEWER",), escalate_after=600), timing=SLOW)
async def test_a_deputy_takes_over_from_an_approver_who_has_left(world):
    world.slack.deactivate("U0APPROVER")
    _, card = await world.answerable_card()
    assert card.buttons == ["Open in Airflow"]
    await world.settle(620)
    await world.vote(world.viewer, card)
    assert "Approved by @U0VIEWER (deputy)" in card.text


@story(replace(MANAGERS, reason="reject"))
async def test_a_rejection_needs_a_reason_and_an_approval_does_not(world):
    rejected, card = await world.answerable_card(subject="First")
    await world.approver.click(card, "Reject")
    await world.approver.wait_for_modal()
    assert "Your reason" in (await world.approver.submit({"Your reason": "  "})).errors
    await world.approver.submit({"Your reason": "Wrong account <!here>"})
    approved, other = await world.answerable_card(subject="Second")
    await world.vote(world.approver, other)
    assert rejected.answer and approved.answer and "Wrong account <!here>" in card.text and pinged(world) == []
    assert [each.reason for each in await world.audit()] == ["Wrong account <!here>", None]


@story(replace(TWO, reason="always"))
async def test_each_voter_gives_their_own_reason(world):
    task, card = await world.answerable_card(params={"amount": param(1, type="integer")})
    await world.vote(world.approver, card, entries={"amount": "5", "Your reason": "Invoice checked"})
    await world.vote(world.second, card, "Approve too", entries={"Your reason": "Supplier known"})
    assert task.answer.values == {"amount": 5}
    assert "@U0APPROVER: “Invoice checked”" in card.text and "@U0SECOND: “Supplier known”" in card.text
    assert [each.reason for each in await world.audit()] == ["Invoice checked", "Supplier known"]


@story()
async def test_an_old_button_does_not_skip_a_reason_that_is_required_now(world):
    task, card = await world.answerable_card()
    as_it_was = card.copy()
    await world.restart(replace(MANAGERS, reason="always"))
    await world.vote(world.approver, as_it_was)
    assert task.patches == [] and "needs a reason" in world.told(world.approver)[0]


@story(replace(MANAGERS, reason="reject"))
async def test_reject_all_asks_for_one_reason(world):
    for number in range(2):
        world.ask_index(number)
    await world.approver.click(await world.card("2 waiting"), "Reject all")
    await world.approver.wait_for_modal()
    await world.approver.submit({"Your reason": "Freeze"})
    await world.settle()
    assert [(each.result, each.reason) for each in await world.audit()] == [("answered", "Freeze")] * 2


@pytest.mark.parametrize("mode", ["bot", "person"])
@story(AFTER_MANAGER, MANAGERS, replicas=0)
async def test_whoever_approved_an_earlier_task_may_not_approve_this_one(world, mode):
    world.routing = replace(world.routing, answer_as=mode)
    await world.start()
    await world.vote(world.approver, (await world.answerable_card(run_id="run", task_id="manager"))[1])
    task, card = await world.answerable_card(run_id="run", task_id="pay", subject="Pay?")
    assert "Nothing is waiting" in (await world.approver.open_home()).text
    await world.vote(world.approver, card)
    assert task.patches == [] and "You approved manager" in world.told(world.approver)[0]
    await world.vote(world.second, card)
    assert task.answer


@story(replace(MANAGERS, not_approver_of=("manager", "director")))
async def test_tasks_that_their_own_route_lists_wait_only_on_those_before_them(world):
    _, first = await world.answerable_card(run_id="run", task_id="manager", subject="Manager?")
    await world.vote(world.approver, first)
    task, second = await world.answerable_card(run_id="run", task_id="director", subject="Director?")
    await world.vote(world.approver, second)
    assert "You approved manager in" in world.told(world.approver)[0]
    await world.vote(world.second, second)
    assert task.answer


@story(AFTER_MANAGER, people={"U0APPROVER": "approver"})
async def test_nobody_approves_until_the_bot_can_tell_who_approved_before(world):
    manager = world.airflow.ask(run_id="run", task_id="manager")
    task, card = await world.answerable_card(run_id="run", task_id="pay")
    assert "cannot tell who did" in card.text and card.buttons == ["Open in Airflow"]
    manager.answer_in_ui(user="approver")
    await world.until(lambda: card.buttons == OPEN)
    await world.vote(world.approver, card)
    manager.clear()
    manager.answer_in_ui(user="root")
    await world.vote(world.second, card)
    assert task.patches == [] and "who root is" in world.told(world.second)[0]


@pytest.mark.parametrize(
    ("route", "asked", "user", "said"),
    [
        (TWO, {}, "admin", "given in Airflow, went round the rule approvals"),
        (BOTH, {"timeout": 20, "defaults": ["Approve"]}, None, "default went round the rule sign_off"),
        (replace(MANAGERS, self_approval=False), {"starter": "requester"}, "requester", "rule self_approval"),
        (replace(MANAGERS, self_approval=False), {"starter": "requester"}, "admin", None),
        (TWO, {"timeout": 20, "defaults": ["Reject"]}, None, None),
        (MANAGERS, {}, "admin", None),
    ],
)
@story(replicas=0, people={"U0REQUESTER": "requester"})
async def test_an_ending_that_goes_round_a_rule_is_marked_audited_and_told(world, route, asked, user, said):
    world.airflow.plugin = False
    await world.restart(route)
    task, card = await world.answerable_card(**asked)
    if user:
        task.answer_in_ui(user=user)
    await world.settle()
    results = [each.result for each in await world.audit()]
    if said:
        assert said in card.text and said in card.replies[0].text and "✅" not in card.text
        assert results == ["answered", "bypassed"] and {"U0APPROVER", "U0SECOND"} <= set(pinged(world))
    else:
        assert "round" not in card.text and results == ["answered"] and card.replies == []


@story(TWO)
async def test_a_task_that_is_marked_successful_has_gone_round_its_rules(world):
    task, card = await world.answerable_card()
    task._end(world.now(), None)
    await world.settle()
    assert "Marking the task successful went round" in card.text
    assert [each.result for each in await world.audit()] == ["bypassed"]


@story(replace(MANAGERS, self_approval=False))
async def test_a_request_that_only_the_bot_may_answer_is_not_sent_to_airflow_and_can_be_rejected(world):
    task, card = await world.answerable_card(assignees=["bot"], starter="root")
    assert "Answer this in Airflow" not in card.text and "[people]" in card.text
    assert card.buttons == ["Reject", "Open in Airflow"]
    await world.vote(world.approver, card, "Reject")
    assert task.answer.options == ("Reject",)


@story(TWO)
async def test_a_card_does_not_send_people_to_a_guard_that_will_refuse_them(world):
    await world.settle(65)
    _, card = await world.answerable_card(params={"key": param("", format="password")})
    assert "Answer this in Airflow" not in card.text and "override_users" in card.text


@pytest.mark.parametrize(
    ("plugin", "user", "overrode", "said"),
    [
        (True, "approver", [], "Airflow, went round the rule not_approver_of"),
        (True, "admin", ["not_approver_of"], "Airflow, went round the rule not_approver_of"),
        (True, "second-approver", [], None),
        (False, "approver", [], "may have gone round the rule not_approver_of"),
    ],
)
@pytest.mark.parametrize("people", [{}, {"U0APPROVER": "approver"}], ids=["by e-mail", "mapped"])
@story(AFTER_MANAGER, MANAGERS, replicas=0, version="3.4.1")
async def test_an_answer_under_a_full_name_is_judged_by_what_the_guard_noted(
    world, people, plugin, user, overrode, said
):
    world.routing, world.airflow.plugin = replace(world.routing, people=people), plugin
    await world.start()
    await world.vote(world.approver, (await world.answerable_card(run_id="run", task_id="manager"))[1])
    task, card = await world.answerable_card(run_id="run", task_id="pay", subject="Pay?")
    task.answer_in_ui(user=user)
    task.response["responded_by_user"] = {"id": "7", "name": "Full Name"}
    if plugin:
        task.decision["overrode"] = overrode
    await world.settle()
    assert said in card.text if said else "round" not in card.text and "✅" in card.text


@story(IN_ORDER)
async def test_a_part_that_a_change_of_route_opens_is_told_once(world):
    _, card = await world.answerable_card()
    await world.vote(world.approver, card)
    before = pinged(world)
    for _ in range(2):
        await world.restart(replace(IN_ORDER, sign_off=(FINANCE, Part("Legal", ("U0VIEWER",)), SECURITY)))
        await world.settle()
    assert pinged(world) == [*before, "U0VIEWER"]


@pytest.mark.parametrize(
    ("rules", "people"),
    [({"self_approval": False}, {"U0SECOND": "starter"}), ({}, dict.fromkeys(BY_ID.approvers, "one"))],
)
@story(replace(MANAGERS, approvers=(*BY_ID.approvers, "U0REQUESTER", "U0VIEWER"), approvals=3))
async def test_a_vote_that_new_settings_rule_out_leaves_the_card(world, rules, people):
    task, card = await world.answerable_card(starter="starter")
    await world.vote(world.approver, card)
    await world.vote(world.second, card, "Approve too")
    world.routing = replace(world.routing, people=people)
    await world.restart(replace(world.routing.routes[0], **rules))
    await world.settle()
    assert "1 of 3" in card.text and "taken back" in world.told(world.second)[0]
    await world.vote(world.requester, card, "Approve too")
    assert task.patches == []


@story(replace(MANAGERS, not_approver_of=("misspelt",)))
async def test_a_card_sends_people_to_airflow_again_once_the_guarded_rule_is_gone(world):
    await world.settle(65)
    _, card = await world.answerable_card()
    assert "Nobody can approve" in card.text
    await world.restart(replace(MANAGERS, link_only=True))
    await world.settle()
    assert "Answer this in Airflow" in card.text
