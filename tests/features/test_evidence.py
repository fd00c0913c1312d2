"""What the audit keeps of a request, and what an old card still shows."""

import json
from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from hitl_slack_bot.commands.audit.verify import verify
from hitl_slack_bot.core.chain import Head
from hitl_slack_bot.core.notes import NOT_VISIBLE
from tests.support.fake_airflow import HOST, param
from tests.support.virtual_time import sqlite
from tests.support.world import MANAGERS, START, story

BODY = "Pay account DE89 3704. " + "Lorem ipsum. " * 1_000 + "The end."
TWO = replace(MANAGERS, dags=("*",), approvals=2)
LINK_ONLY = replace(MANAGERS, link_only=True)


def database():
    return "\n".join(sqlite.iterdump())


async def prune_requests(world):
    await world.settle()
    await world.store.prune(world.now(), None, world.store.database.transaction)
    assert sqlite.execute("SELECT count(*) FROM hitl_slack_requests").fetchone() == (0,)


async def show_all(person, card):
    await person.click(card, "Show all")
    return (await person.wait_for_modal()).text


@story(TWO, replicas=2)
async def test_each_vote_and_answer_keeps_its_evidence_and_the_text_is_stored_once(world):
    _, card = await world.answerable_card(subject="Pay?", body=BODY)
    with capture_logs() as logged:
        await world.vote(world.approver, card)
        await world.vote(world.second, card, "Approve too")
    await prune_requests(world)

    vote, answer = await world.audit()
    texts = await world.store.audit.texts.get([vote.shown, vote.rules])
    assert json.loads(texts[answer.shown]).items() >= {"body": BODY, "options": ["Approve", "Reject"]}.items()
    assert json.loads(texts[answer.rules])["route"].items() >= {"approvals": 2, "channel": "#approvals"}.items()
    assert database().count("DE89") == 1
    for record in (vote, answer):
        assert (record.deployment, record.route) == (HOST, "dags=*")
        assert record.card == f"https://slack.com/archives/{card.channel}/p{card.ts.replace('.', '')}"
        assert START <= record.asked_at < record.at - 10
    heads = [Head.parse(line["head"]) for line in logged if line["event"] == "audit chain"]
    assert [head.number for head in heads] == [1, 2]
    assert "holds the head" in await verify(world.store.audit, heads[-1])


@story()
async def test_an_index_links_to_its_card_in_the_thread(world):
    world.ask_index(0)
    await world.settle()
    [parent] = world.messages()
    await world.vote(world.approver, card := parent.replies[0])
    [record] = await world.audit()
    assert record.card.endswith(f"/p{card.ts.replace('.', '')}?thread_ts={parent.ts}&cid={parent.channel}")


@story(replicas=2)
async def test_a_refusal_on_any_replica_joins_the_chain(world):
    _, card = await world.answerable_card(params={"note": param("", type="string")})
    for _ in range(2):
        await world.viewer.click(card, "Approve")
        await world.settle(5)
    assert [(each.result, each.route) for each in await world.audit()] == [("refused", "default")] * 2
    assert "whole: 2 records" in await verify(world.store.audit, None)


@story(LINK_ONLY)
async def test_a_link_only_request_leaves_only_a_digest(world):
    task = world.airflow.ask(subject="Pay " * 200, body=BODY, params={"to": param("DE89")})
    card = await world.card()
    task.answer_in_ui()
    await prune_requests(world)
    [record] = await world.audit()
    assert record.link_only and record.shown
    assert "DE89" not in database()
    assert "whole: 1 record" in await verify(world.store.audit, None)
    assert "Pay Pay" in await show_all(world.approver, card)


@story()
async def test_secrets_stay_out_of_the_evidence(world):
    world.airflow.secrets.append("sk-live.4f9a")
    password = param("hunter2-default", type="string", format="password")
    task, _ = await world.answerable_card(body="Send sk-live.4f9a to the partner.", params={"key": password})
    task.answer_in_ui()
    await prune_requests(world)
    assert "to the partner" in database()
    assert "sk-live" not in database() and "hunter2" not in database()


@story(people={"approver@example.com": "admin"})
async def test_the_routes_people_table_joins_a_persons_names(world):
    await world.vote(world.approver, (await world.answerable_card(subject="First"))[1])
    (await world.answerable_card(subject="Second"))[0].answer_in_ui()
    await world.settle()
    found = world.store.audit.search(dag_id=None, person=world.approver.id, since=None, before=None)
    assert [entry.record.via async for entry in found] == ["slack", "airflow"]


@pytest.mark.parametrize("ending", ["answer_in_ui", "delete"])
@story()
async def test_show_all_outlives_the_request_until_the_audit_is_pruned(world, ending):
    task, card = await world.answerable_card(body=BODY)
    getattr(task, ending)()
    await world.settle(120)
    await prune_requests(world)
    assert "The end." in await show_all(world.viewer, card)

    await world.store.prune(world.now(), world.now(), world.store.database.transaction)
    assert "DE89" not in database()


@pytest.mark.parametrize("today", [LINK_ONLY, replace(MANAGERS, channel="#deploys")], ids=["link-only", "moved"])
@story()
async def test_show_all_of_a_pruned_request_goes_by_todays_rules(world, today):
    task, card = await world.answerable_card(subject="Pay?", body=BODY)
    task.answer_in_ui()
    await prune_requests(world)
    await world.restart(today)
    shown = await show_all(world.approver, card)
    assert "Pay?" in shown and "DE89" not in shown


@story(replace(MANAGERS, channel="#finance"))
async def test_show_all_of_a_pruned_request_is_only_for_those_who_can_read_its_channel(world):
    task = world.airflow.ask(body=BODY)
    await world.card(channel="#finance")
    stays, leaves = await world.approver.open_home(), await world.second.open_home()
    task.answer_in_ui()
    world.slack.channel("#finance").members.remove(world.second.id)
    await world.settle(60)
    await prune_requests(world)
    assert "The end." in await show_all(world.approver, stays)
    assert NOT_VISIBLE.text in await show_all(world.second, leaves)


@story()
async def test_a_repeat_attempt_is_timed_from_when_it_asked(world):
    task, _ = await world.answerable_card()
    await world.settle(600)
    task.clear(subject="Again?")
    await world.settle()
    await world.vote(world.approver, world.messages()[-1])
    [record] = await world.audit()
    assert record.at - record.asked_at < 60


@story(replace(LINK_ONLY, tags=("secret",)), MANAGERS)
async def test_a_request_that_became_link_only_just_before_its_answer_leaves_no_values(world):
    task, _ = await world.answerable_card(params={"to": param("", type="string")})
    world.airflow.tags["report"] = ("secret",)
    task.answer_in_ui(values={"to": "DE89"})
    await world.settle(120)
    await prune_requests(world)
    [record] = await world.audit()
    assert record.link_only and "DE89" not in database()


@story(people={"approver@example.com": "admin"})
async def test_one_username_in_two_airflows_does_not_make_two_people_one(world):
    staging = world.add_airflow("staging", people={"second-approver@example.com": "admin"})
    await world.restart()
    for airflow in (world.airflow, staging):
        task = airflow.ask()
        await world.settle()
        task.answer_in_ui()
    await world.settle()

    async def found(person):
        entries = world.store.audit.search(dag_id=None, person=person, since=None, before=None)
        return [entry.record.deployment async for entry in entries]

    assert await found("approver@example.com") == [HOST]
    assert await found("second-approver@example.com") == ["staging"]
    assert await found("Admin") == [HOST, "staging"]


@story(LINK_ONLY, provider=True)
async def test_a_link_only_review_leaves_no_feedback(world):
    chat = world.airflow.review("Dear customer.", writes_for=500)
    await world.card("draft 1 of")
    chat.answer("feedback", "Name account DE89.")
    await world.settle()
    chat.end()
    await world.settle(200)
    await prune_requests(world)
    assert "DE89" not in database()
