"""What is waiting: `status`, unrouted requests, and the inbox's ages and "Your runs"."""

import io
import json
from dataclasses import replace

from structlog.testing import capture_logs

from hitl_slack_bot.commands.status.formats import WRITERS
from hitl_slack_bot.commands.status.survey import Survey
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.sources.hitl.source import HitlSource
from tests.support.fake_airflow import notifier
from tests.support.virtual_time import sqlite
from tests.support.world import BY_ID, MANAGERS, story

REPORTS = replace(MANAGERS, dags=("report",))
PEOPLE = {"U0VIEWER": "vera", "U0APPROVER": "approver"}


async def status(world, style="json"):
    source = HitlSource(
        world.airflow.client(), world.routing, world.airflow_url, None, world.timing, Metrics(), world.now
    )
    waiting = await Survey(source, world.store, world.living[0].app.slack).waiting()
    WRITERS[style](waiting, world.now(), out := io.StringIO())
    return json.loads(out.getvalue()) if style == "json" else out.getvalue()


def metric(world, name, **labels):
    return world.leader.app.metrics.registry.get_sample_value(f"hitl_slack_{name}", {"airflow": "", **labels})


@story(REPORTS, replace(MANAGERS, dags=("hr",), link_only=True), replace(MANAGERS, dags=("lost",), channel="#nowhere"))
async def test_status_lists_every_request_oldest_first_with_why_and_the_cure(world):
    world.airflow.secrets.append("hunter2")
    world.airflow.paused.add("hr")
    for dag_id in ("unrouted", "report", "hr", "lost"):
        world.airflow.ask(dag_id=dag_id, subject="Use hunter2?", body="Salaries", run_id="\x1b[2Jrun")
        await world.settle(60)
    listed, table = await status(world), await status(world, "table")
    assert [(each["dag_id"], each["age_seconds"] // 60, (each["problem"] or {}).get("kind")) for each in listed] == [
        ("unrouted", 4, "unrouted"),
        ("report", 3, None),
        ("hr", 2, "no_buttons"),
        ("lost", 1, "not_posted"),
    ]
    assert (listed[1]["channel"], listed[1]["waits_for"]) == ("#approvals", ["@release-managers"])
    for words in ("Add a route", "remove link_only", "is paused", "not in #nowhere", "4 requests waiting, 3 with"):
        assert words in table
    assert not any(text in f"{listed}{table}" for text in ("hunter2", "Salaries", "\x1b"))


@story(replace(BY_ID, approvals=2))
async def test_status_writes_nothing_and_shows_what_a_stopped_bot_has_missed(world):
    _, card = await world.answerable_card(handoff=notifier("#approvals"), timeout=7_300)
    await world.vote(world.approver, card)
    await world.leader.app.election.stop()
    for number in range(120):
        world.ask_index(number)
    before = sqlite.total_changes, len(world.writes())
    voted, *missed = await status(world)
    assert (voted["waits_for"], voted["votes"]) == ([world.second.id], 1)
    assert [each["problem"]["kind"] for each in missed] == ["not_taken_up"] * 120
    assert "in 2 hours" in await status(world, "table")
    assert (sqlite.total_changes, len(world.writes())) == before


@story(REPORTS, replace(MANAGERS, tags=("slack",)))
async def test_an_unrouted_request_is_logged_once_and_counted_until_it_ends_or_gets_a_route(world):
    with capture_logs() as logs:
        ended, _ = world.airflow.ask(dag_id="one"), world.airflow.ask(dag_id="two")
        await world.settle(300)
    assert sum("gives a channel" in line["event"] for line in logs) == metric(world, "unrouted_requests") == 2
    ended.answer_in_ui()
    await world.until(lambda: metric(world, "unrouted_requests") == 1)
    world.airflow.tags["two"] = ("slack",)
    await world.vote(world.approver, await world.card())
    assert (metric(world, "unrouted_requests"), metric(world, "decision_seconds_count", route="tags=slack")) == (0, 1)


@story(REPORTS, replace(MANAGERS, channel="#finance"), people=PEOPLE)
async def test_the_inbox_has_ages_and_the_readers_own_runs_from_channels_that_they_can_see(world):
    world.airflow.ask(subject="Mine?", body="Salaries", starter="Vera", run_id="friday")
    world.airflow.ask(subject="Theirs?", starter="approver")
    world.airflow.ask(subject="Private?", starter="vera", dag_id="pay")
    for number in range(3):
        world.ask_index(number, starter="vera")
    await world.settle(190)
    own = (await world.viewer.open_home()).text.partition("Your runs")[2]
    assert "Mine? · run friday of report · waiting 3 minutes for @release-managers" in own
    assert "and 2 more" in own
    assert not any(text in own for text in ("Theirs?", "Private?", "Salaries"))
    home = (await world.approver.open_home()).text
    assert ("waiting for 3 minutes" in home, "Your runs" in home) == (True, False)


@story(replace(BY_ID, self_approval=False), people=PEOPLE)
async def test_a_request_is_not_said_to_wait_for_a_starter_who_may_not_approve_it(world):
    await world.answerable_card(starter="approver")
    assert (await world.approver.open_home()).text.endswith(f" for @{world.second.id}")
    assert (await status(world))[0]["waits_for"] == [world.second.id]


@story(replace(BY_ID, tasks=("pay",), not_approver_of=("manager",)), BY_ID)
async def test_a_request_is_not_said_to_wait_for_an_earlier_approver_who_may_not_approve_it(world):
    await world.vote(world.approver, (await world.answerable_card(run_id="run", task_id="manager"))[1])
    await world.answerable_card(run_id="run", task_id="pay", subject="Pay?")
    assert (await status(world))[0]["waits_for"] == [world.second.id]


@story(provider=True)
async def test_status_lists_an_agents_draft_and_not_one_that_is_being_revised(world):
    _, revised = (world.airflow.review(writes_for=600) for _ in range(2))
    await world.settle()
    revised.answer("feedback", "Shorter.")
    await world.settle()
    assert [(each["subject"], each["problem"]) for each in await status(world)] == [
        ("Review draft 1 of 5 from reply", None)
    ]
