"""Runs and tries that Airflow describes in an unusual way."""

from dataclasses import replace

import pytest

from tests.support.fake_airflow import VERSIONS, notifier
from tests.support.world import MANAGERS, OPEN, story

LINK_ONLY = ["Open in Airflow"]


@story(version="3.1.8")
async def test_a_first_question_on_a_later_try_is_fresh_and_its_repeat_is_not(world):
    task = world.airflow.ask(subject="Pay 10?", try_number=2)
    assert (await world.card("Pay 10?")).buttons == OPEN
    task.clear(subject="Pay 9000?")
    assert (await world.card("earlier request")).buttons == LINK_ONLY


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("ending", "shown"), [("fail", "no answer"), ("delete", "deleted"), ("clear", "cleared")])
@story()
async def test_a_run_id_with_a_slash_gets_a_link_only_card_that_closes(world, version, ending, shown):
    task = world.airflow.ask(run_id="in/orders.csv", subject="Load the file?", starter="requester")
    card = await world.card("has a slash")
    assert ("Load the file?" in card.text) == (version != "3.1.8")
    assert "started by requester" in card.text
    assert card.buttons == LINK_ONLY
    for _ in range(120):
        world.airflow.ask().fail()
    getattr(task, ending)()
    await world.until(lambda: shown in card.text)


@story()
async def test_a_handoff_that_a_slash_puts_out_of_reach_keeps_the_text_out_of_the_routes_channel(world):
    world.airflow.ask(run_id="in/orders.csv", subject="HIDDEN", body="HIDDEN", handoff=notifier("#finance"))
    await world.card("has a slash")
    assert "HIDDEN" not in str(world.slack.calls)


@pytest.mark.parametrize(
    ("version", "run", "buttons"),
    [
        ("3.1.8", {"triggered_by_dag": True, "starter": "approver"}, LINK_ONLY),
        ("3.1.8", {}, OPEN),
        ("3.3.2", {"triggered_by_dag": True}, OPEN),
    ],
)
@story(replace(MANAGERS, self_approval=False))
async def test_a_starter_whom_airflow_does_not_name_is_not_taken_for_nobody(world, version, run, buttons):
    world.airflow.ask(**run)
    assert (await world.card()).buttons == buttons


@story(version="3.1.8")
async def test_an_unknown_starter_blocks_nobody_where_self_approval_is_allowed(world):
    world.airflow.ask(triggered_by_dag=True)
    assert (await world.card("started by another DAG")).buttons == OPEN
