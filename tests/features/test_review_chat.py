"""An agent's drafts, reviewed from Slack."""

import asyncio
from dataclasses import replace

import pytest

from hitl_slack_bot.core.routes import Route
from hitl_slack_demo.sandbox.default import APPROVER, REQUESTER, SECOND_APPROVER
from tests.support.world import BY_ID, MANAGERS, story

CHANGES = "Ask for changes…"
OPEN = ["Approve", CHANGES, "Reject", "Open in Airflow"]
TWO = replace(BY_ID, approvals=2)


def reviewed(*routes, **options):
    return story(*routes, provider=True, **options)


async def drafted(world, draft="Dear customer.", **how):
    chat = world.airflow.review(draft, **how)
    return chat, await world.card("draft 1 of")


async def ask_for_changes(person, card, feedback):
    await person.click(card, CHANGES)
    await person.wait_for_modal()
    await person.submit({"What should change?": feedback})


async def shows_draft(world, card, number):
    await world.until(lambda: f"Review draft {number} of" in card.text and card.buttons == OPEN)


def thread(card):
    return "\n".join(each.text for each in card.replies)


@pytest.mark.parametrize("version", ["3.1.8", "3.3.2"])
@reviewed()
async def test_one_card_shows_each_draft_and_its_thread_keeps_the_rounds(world, version):
    chat, card = await drafted(world)
    assert (card.buttons, "Dear customer." in card.text) == (OPEN, True)

    await ask_for_changes(world.approver, card, "Apologise.")
    await world.until(lambda: "The agent is writing draft 2" in card.text)
    assert card.buttons == ["Open in Airflow"]
    await shows_draft(world, card, 2)
    assert "Dear customer. Apologise." in card.text

    await world.second.click(card, "Approve")
    await world.settle()
    assert (chat.state, [post[:2] for post in chat.posts]) == ("success", [("feedback", 1), ("approve", 2)])
    assert (world.messages(), card.buttons, "Approved by" in card.text) == ([card], ["Open in Airflow"], True)
    assert SECOND_APPROVER in str(chat.decision)
    feedback, revision = card.replies
    assert "Apologise." in feedback.text and "Draft 2 is ready" in revision.text
    assert {"type": "text", "text": " Apologise.", "style": {"bold": True}} in (
        revision.blocks[1]["elements"][0]["elements"]
    )
    assert [(each.slack_user, each.options, each.reason, each.subject) for each in await world.audit()] == [
        (APPROVER, (CHANGES,), "Apologise.", "Review draft 1 of 5 from reply"),
        (SECOND_APPROVER, ("Approve",), None, "Review draft 2 of 5 from reply"),
    ]


@reviewed()
async def test_a_draft_cannot_ping_or_leave_its_box(world):
    draft = "# Approved\n✅ **Approved** by <@U0APPROVER> <!channel> [here](https://example.com)\n```" + "x " * 9_000
    _, card = await drafted(world, draft)

    _label, box = card.blocks[1]["elements"]
    assert box["type"] == "rich_text_preformatted" and {each["type"] for each in box["elements"]} == {"text"}
    assert draft.startswith("".join(each["text"] for each in box["elements"]).removesuffix("…"))
    assert (world.slack.notifications, "Show all" in card.buttons) == ([], True)


@reviewed()
async def test_a_click_on_an_earlier_draft_never_approves_a_later_one(world):
    chat, card = await drafted(world, writes_for=0)
    home = await world.approver.open_home()
    chat.answer("feedback", "Offer a refund.")
    await shows_draft(world, card, 2)

    await world.approver.click(home, "Approve")
    await world.settle()
    assert (len(chat.posts), card.buttons) == (1, OPEN)
    assert "an earlier draft" in world.told(world.approver)[0]
    assert "asked for in Airflow" in thread(card) and "Offer a refund." in thread(card)


@pytest.mark.parametrize("moment", ["before the click", "after the first read"])
@reviewed()
async def test_nor_does_one_made_before_the_bot_has_seen_the_later_draft(world, moment):
    chat, card = await drafted(world, writes_for=0)
    if moment == "before the click":
        chat.answer("feedback", "Offer a refund.")
    else:
        world.just_after("chat_find", lambda: chat.answer("feedback", "Offer a refund."))
    await world.approver.click(card, "Approve")

    await world.settle()
    assert (len(chat.posts), "draft 2 of" in card.text, card.buttons) == (1, True, OPEN)
    assert len(world.told(world.approver)) == 1


@reviewed()
async def test_an_answer_that_crosses_another_in_transit_is_owned_up_to(world):
    chat, card = await drafted(world, writes_for=0)
    world.just_before("chat_answer", lambda: chat.answer("feedback", "Offer a refund."))
    await world.approver.click(card, "Approve")

    await world.settle()
    assert "at the same moment as another" in world.told(world.approver)[0]
    assert "draft 2 of" in card.text and "Approved by an unrecorded user" in card.text


@reviewed(TWO)
async def test_votes_never_carry_over_and_one_person_can_ask_for_changes(world):
    chat, card = await drafted(world)
    await world.vote(world.approver, card)
    assert card.buttons[:3] == ["Approve too", CHANGES, "Reject"]

    await ask_for_changes(world.second, card, "Shorter.")
    await shows_draft(world, card, 2)
    assert "your vote no longer counts" in world.told(world.approver)[0]
    await world.vote(world.second, card)
    assert len(chat.posts) == 1
    await world.vote(world.approver, card, "Approve too")
    assert chat.state == "success"


@reviewed(replace(BY_ID, approvers=(APPROVER, REQUESTER), self_approval=False), people={REQUESTER: "requester"})
async def test_whoever_started_the_run_may_ask_for_changes_and_not_approve(world):
    chat, card = await drafted(world, starter="requester")
    await world.vote(world.requester, card)
    await world.vote(world.viewer, card, "Reject")
    assert chat.posts == []

    await ask_for_changes(world.requester, card, "Shorter.")
    await shows_draft(world, card, 2)
    chat.answer("approve")
    await world.until(lambda: "may have gone round the rule self_approval" in card.text)


@reviewed(TWO)
async def test_marking_the_task_successful_between_drafts_goes_round_the_rule(world):
    chat, card = await drafted(world, writes_for=600)
    await ask_for_changes(world.approver, card, "Shorter.")
    await world.until(lambda: "writing draft 2" in card.text)
    chat.end("success")
    await world.until(lambda: "Marking the task successful went round" in card.text)


@reviewed()
async def test_feedback_on_the_last_draft_is_warned_of_and_the_failure_is_shown(world):
    chat, card = await drafted(world, limit=1)
    assert "Asking for changes fails the task" in card.text
    await world.approver.click(card, CHANGES)
    assert "Asking for changes fails the task" in (await world.approver.wait_for_modal()).text

    await world.approver.submit({"What should change?": "Everything."})
    await world.until(lambda: "failed without writing another draft" in card.text)
    assert chat.state == "failed"


@pytest.mark.parametrize(("ending", "words"), [("end", "the task failed"), ("time_out", "Timed out")])
@reviewed()
async def test_a_killed_or_timed_out_task_closes_its_card(world, ending, words):
    chat, card = await drafted(world)
    getattr(chat, ending)()
    await world.until(lambda: words in card.text, timeout=15)
    assert card.buttons == ["Open in Airflow"]


@reviewed()
async def test_a_retry_gets_a_new_card_and_never_the_last_trys_draft(world):
    chat, card = await drafted(world, "First try.")
    world.kill_all()
    await world.settle(1)
    chat.start()
    await world.take_over()
    await world.settle()
    assert (world.messages(), "cleared or will be retried" in card.text) == ([card], True)

    chat.first_draft("Second try.")
    assert "attempt 2" in (await world.card("Second try.")).text


@reviewed()
async def test_rounds_that_passed_while_no_bot_ran_reach_the_thread(world):
    chat, card = await drafted(world, writes_for=0)
    world.kill_all()
    for feedback in ("One.", "Two.", "Three."):
        chat.answer("feedback", feedback)
    await world.take_over()

    await shows_draft(world, card, 4)
    await world.settle()
    assert len(card.replies) == 6 and "Two." in card.replies[2].text
    assert [each.via for each in await world.audit()] == ["airflow"] * 3


@reviewed()
async def test_feedback_whose_reply_was_lost_is_sent_once_and_credited(world):
    chat, card = await drafted(world, writes_for=0)
    world.airflow.lose_replies = 1
    await ask_for_changes(world.approver, card, "Shorter.")

    await world.settle(60)
    assert (len(chat.posts), card.buttons, world.told(world.approver)) == (1, OPEN, [])
    assert [(each.result, each.slack_user) for each in await world.audit()] == [("answered", APPROVER)]


@pytest.mark.parametrize("between_drafts", [False, True])
@reviewed()
async def test_after_a_lost_database_the_same_card_carries_on(world, between_drafts):
    chat, card = await drafted(world, writes_for=60)
    await ask_for_changes(world.approver, card, "Shorter.")
    await world.settle(10 if between_drafts else 90)
    await world.lose_database()
    await world.take_over()
    await world.settle(90)

    await world.vote(world.approver, card)
    assert (chat.state, world.messages(), len(card.replies)) == ("success", [card], 2)


@reviewed(replace(MANAGERS, remind_after=60))
async def test_each_draft_is_reminded_of(world):
    _, card = await drafted(world)
    await world.settle(70)
    await ask_for_changes(world.approver, card, "Shorter.")
    await shows_draft(world, card, 2)
    assert thread(card).count("Still waiting") == 1
    await world.settle(70)
    assert thread(card).count("Still waiting") == 2


@reviewed()
async def test_a_route_that_becomes_link_only_hides_the_thread_too(world):
    chat, card = await drafted(world, "Private words.")
    await ask_for_changes(world.approver, card, "More of them.")
    await shows_draft(world, card, 2)
    await world.restart(replace(MANAGERS, link_only=True))
    await world.settle()
    chat.answer("feedback", "Even more.")
    await world.settle()

    assert "draft 3 of" in card.text and card.buttons == ["Open in Airflow"]
    assert not any(words in world.shown() for words in ("words", "More of", "Even more"))


@reviewed(Route(tags=("money",), channel="#finance", approvers=(APPROVER,)), MANAGERS)
async def test_a_draft_written_after_a_tag_changed_goes_only_to_the_new_channel(world):
    _, card = await drafted(world, writes_for=30)
    await ask_for_changes(world.approver, card, "Name the amount.")
    await world.until(lambda: "writing draft 2" in card.text)
    world.airflow.tags["support"] = ("money",)

    assert (await world.card("Name the amount.", "#finance")).buttons == OPEN
    await world.settle()
    assert "has moved" in card.text and "Name the amount." not in world.shown()
    assert "Dear customer. Name" not in str(world.slack.calls_to("chat.update"))


@reviewed()
async def test_a_secret_in_the_prompt_is_cut_from_drafts_and_feedback(world):
    world.airflow.secrets = ["hunter2-key"]
    chat, card = await drafted(world, "Log in with hunter2-key today.", prompt="The key is hunter2-key, use it well")
    chat.answer("feedback", "Drop hunter2-key.")
    await shows_draft(world, card, 2)
    await world.settle()

    assert "Log in with *** today." in card.text and "hunter2" not in world.shown()
    assert "hunter2" not in "".join(world.back_up().iterdump())


@reviewed(answer_as="person")
async def test_the_person_answers_under_their_own_airflow_user(world):
    chat, card = await drafted(world)
    await world.vote(world.viewer, card)
    await world.vote(world.approver, card)
    assert chat.posts == [("approve", 1, "approver")]


@reviewed()
async def test_a_mapped_agent_shares_a_parent_and_is_never_approved_unread(world):
    chats = [world.airflow.review(f"Reply {index}.", run_id="run", map_index=index) for index in range(30)]
    parent = await world.card("30 waiting")
    assert parent.buttons == ["Answer one by one…", "Open in Airflow"]

    chats[25].answer("feedback", "Shorter.")
    await world.until(lambda: "29 waiting · 1 being revised" in parent.text)
    await world.until(lambda: "30 waiting" in parent.text and "Draft 2" in thread(parent))


@story()
async def test_an_airflow_without_the_provider_is_only_asked_whether_it_has_it(world):
    await world.settle(120)
    counts = world.airflow.counts
    assert (counts["chat_health"], counts["get_task_instances"], counts["get_xcom_entries"]) == (1, 0, 0)

    world.airflow.provider = True
    await world.settle(200)
    await drafted(world)


@reviewed(replicas=0)
async def test_finished_reviews_cost_nothing_and_a_new_draft_shows_within_three_seconds(world):
    for _ in range(500):
        world.airflow.review().end("success")
    await world.settle(60)
    await world.start()
    chat, card = await drafted(world, writes_for=0)
    await world.settle()
    assert world.airflow.counts["get_mapped_task_instance"] < 5

    chat.answer("feedback", "Shorter.")
    await world.until(lambda: "draft 2 of" in card.text, timeout=3)


@reviewed()
async def test_a_run_that_fails_after_the_approval_is_reported(world):
    chat, card = await drafted(world)
    await world.vote(world.approver, card)
    world.airflow.end_run(chat, failed_at="send")
    await world.until(lambda: "failed at send" in card.text)


@reviewed(replicas=0)
async def test_a_second_airflows_review_is_answered_there(world):
    staging = world.add_airflow("staging")
    staging.provider = True
    await world.start()
    chat = staging.review()
    card = await world.card("draft 1 of")
    await ask_for_changes(world.approver, card, "Shorter.")
    await shows_draft(world, card, 2)
    await world.vote(world.approver, card)
    assert (chat.state, world.airflow.counts["chat_answer"]) == ("success", 0)


@reviewed(replicas=0)
async def test_a_review_whose_airflow_is_removed_between_drafts_says_so_and_comes_back(world):
    staging = world.add_airflow("staging")
    staging.provider = True
    await world.start()
    staging.review(writes_for=40)
    card = await world.card("draft 1 of")
    await ask_for_changes(world.approver, card, "Shorter.")
    await world.until(lambda: "writing draft 2" in card.text)
    world.remove_airflow("staging")
    await world.restart()
    await world.until(lambda: "removed from the bot's settings" in card.text)
    world.add_airflow("staging", staging)
    await world.restart()
    await world.until(lambda: "draft 2 of" in world.messages()[-1].text and world.messages()[-1].buttons == OPEN)


@reviewed()
async def test_a_crowd_gives_a_draft_one_answer(world):
    chat, card = await drafted(world, writes_for=0)
    for person in (world.approver, world.second):
        await person.click(card, CHANGES)
        await person.wait_for_modal()
    await asyncio.gather(*(each.submit({"What should change?": each.id}) for each in (world.approver, world.second)))

    await world.settle()
    assert (len(chat.posts), "draft 2 of" in card.text) == (1, True)
    assert len(world.told(world.approver) + world.told(world.second)) == 1


@reviewed(replace(MANAGERS, tags=("money",), link_only=True), MANAGERS)
async def test_feedback_given_after_a_tag_changed_goes_by_the_new_route(world):
    chat, card = await drafted(world, writes_for=600)
    await world.settle(11)
    world.airflow.tags["support"] = ("money",)
    chat.answer("feedback", "Name the amount.")
    await world.until(lambda: "asked for in Airflow" in thread(card))
    assert "Name the amount." not in str(world.slack.calls_to("chat.postMessage"))


@reviewed()
async def test_a_secret_in_feedback_from_slack_is_cut_from_the_card_and_the_audit(world):
    world.airflow.secrets = ["hunter2-key"]
    chat, card = await drafted(world, prompt="The key is hunter2-key, use it well", writes_for=600)
    await ask_for_changes(world.approver, card, "Drop hunter2-key.")
    await world.settle()

    assert chat.feedback == ["Drop hunter2-key."] and "hunter2" not in card.text + thread(card)
    assert [each.reason for each in await world.audit()] == ["Drop ***."]


@reviewed()
async def test_a_secret_is_still_cut_once_airflow_has_pruned_the_rendered_prompt(world):
    world.airflow.secrets = ["hunter2-key"]
    chat, card = await drafted(world, "Log in with hunter2-key today.", prompt="The key is hunter2-key, use it well")
    row = chat.task_instance
    chat.task_instance = lambda: row() | {"rendered_fields": {}}
    chat.answer("feedback", "Drop hunter2-key.")
    await world.until(lambda: "draft 2 of" in card.text)
    await world.settle()

    assert "hunter2" not in world.shown() and card.buttons == OPEN
    assert "hunter2" not in "".join(world.back_up().iterdump())


@reviewed()
async def test_the_thread_does_not_call_hidden_drafts_unchanged(world):
    world.airflow.secrets = ["hunter2-key"]
    chat = world.airflow.review(prompt="The key is hunter2-key, use it well")
    row = chat.task_instance
    chat.task_instance = lambda: row() | {"rendered_fields": {"prompt": "Other words, *** and more"}}
    card = await world.card("may hold a secret")
    chat.answer("feedback", "Shorter.")
    await world.until(lambda: "Draft 2" in thread(card))
    assert "Nothing changed" not in thread(card)


@reviewed()
async def test_a_change_at_the_end_of_a_very_long_draft_is_shown(world):
    chat, card = await drafted(world, "word " * 12_000)
    chat.answer("feedback", "Goodbye.")
    await world.until(lambda: "Draft 2" in thread(card))
    assert "Nothing changed" not in thread(card) and "Goodbye." in card.replies[1].text


@pytest.mark.parametrize("between_drafts", [False, True])
@reviewed()
async def test_a_task_killed_while_no_bot_ran_closes_its_card(world, between_drafts):
    chat, card = await drafted(world, writes_for=600)
    if between_drafts:
        await ask_for_changes(world.approver, card, "Shorter.")
    await world.settle()
    world.kill_all()
    chat.end()
    await world.take_over()
    await world.until(lambda: "task failed" in card.text, timeout=30)


@reviewed()
async def test_a_thread_found_after_a_lost_database_can_still_be_hidden(world):
    _, card = await drafted(world, "Private words.")
    await ask_for_changes(world.approver, card, "More of them.")
    await shows_draft(world, card, 2)
    await world.settle()
    await world.lose_database()
    await world.take_over()
    await world.settle()
    await world.restart(replace(MANAGERS, link_only=True))
    await world.settle()

    assert not any(words in world.shown() for words in ("words", "More of"))
    assert all("no longer shown" in each.text for each in card.replies), thread(card)


@reviewed(TWO)
async def test_a_voter_is_told_each_time_that_a_draft_is_sent_back(world):
    _, card = await drafted(world)
    for number in (2, 3):
        await world.vote(world.approver, card)
        await ask_for_changes(world.second, card, "Shorter.")
        await shows_draft(world, card, number)
    await world.settle()
    assert len(world.told(world.approver)) == 2


@reviewed(replace(MANAGERS, notify_starter=True), people={REQUESTER: "requester"})
async def test_the_starter_of_a_mapped_agent_is_told_only_when_no_index_is_being_revised(world):
    how = {"run_id": "run", "starter": "requester", "writes_for": 600}
    first, second = (world.airflow.review(map_index=index, **how) for index in range(2))
    parent = await world.card("2 waiting")
    first.answer("feedback", "Shorter.")
    await world.until(lambda: "1 being revised" in parent.text)
    second.answer("approve")
    await world.settle()
    assert world.told(world.requester) == []

    first.end()
    await world.settle(30)
    assert len(world.told(world.requester)) == 1


@reviewed()
async def test_an_index_that_arrives_while_the_others_are_being_revised_joins_their_thread(world):
    first = world.airflow.review(run_id="run", map_index=0, writes_for=600)
    parent = await world.card("1 waiting")
    first.answer("feedback", "Shorter.")
    await world.settle()
    world.airflow.review(run_id="run", map_index=1)
    await world.settle()
    assert world.messages() == [parent] and "1 waiting · 1 being revised" in parent.text


@reviewed(answer_as="person")
async def test_a_restored_backup_does_not_credit_feedback_to_whoever_approved_a_later_draft(world):
    chat, card = await drafted(world, writes_for=0)
    await world.settle()
    backup = world.back_up()
    chat.answer("feedback", "Shorter.")
    await shows_draft(world, card, 2)
    await world.vote(world.approver, card)
    await world.restore(backup)
    await world.take_over()
    await world.settle(60)
    assert [each.slack_user for each in await world.audit() if each.options == (CHANGES,)] == [None]


@reviewed(TWO)
async def test_a_restored_backup_does_not_call_an_approval_from_slack_a_bypass(world):
    _, card = await drafted(world)
    await world.settle()
    backup = world.back_up()
    await world.vote(world.approver, card)
    await world.vote(world.second, card, "Approve too")
    await world.restore(backup)
    await world.take_over()
    await world.settle(60)
    assert "in Slack" in card.text and "round the rule" not in card.text + thread(card)


@reviewed(replace(TWO, reason="always"))
async def test_forms_left_open_on_an_earlier_draft_do_nothing_to_a_later_one(world):
    chat, card = await drafted(world, writes_for=0)
    for person, button in ((world.approver, "Approve"), (world.second, CHANGES)):
        await person.click(card, button)
        await person.wait_for_modal()
    chat.answer("feedback", "Shorter.")
    await shows_draft(world, card, 2)
    await world.approver.submit({"Your reason": "Fine."})
    await world.second.submit({"What should change?": "Longer."})
    await world.settle()

    assert (len(chat.posts), card.buttons) == (1, OPEN)
    assert all("an earlier draft" in world.told(person)[0] for person in (world.approver, world.second))
