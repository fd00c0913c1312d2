"""Each kind of request is answered in Slack, and its task gets exactly what was meant."""

import json
import re

import pytest
import pytest_asyncio

from hitl_slack_demo.sandbox import Refused
from hitl_slack_demo.sandbox.validation.elements import options_of
from tests.dags._request_kinds import KINDS, SECRETS
from tests.end_to_end.stage import ENDED

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.core_flow]

ROUTES = '[[route]]\napprovers = ["everyone"]'
SETTINGS = {"HITL_SLACK_LOG_LEVEL": "debug"}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def answered(stage):
    """Name -> its task, or what went wrong. All are answered before any is awaited, so that the waits overlap."""
    run, tasks = await stage.trigger("request_kinds"), {}
    for name, kind in KINDS.items():
        try:
            await answer(stage, run.task(name), kind)
            tasks[name] = run.task(name)
        except Exception as error:
            tasks[name] = error
    return tasks


async def answer(stage, task, kind):
    person, card = stage.approver, await stage.card(task)
    whole = await stage.open_form(person, card, "Show all") if "Show all" in card.buttons else card
    assert [words for words in kind.readable if words not in whole.text] == []

    if kind.in_airflow_only:
        assert card.buttons == ENDED
        await task.wait_until_answerable()
        await task.answer(kind.picks, kind.values)
    elif kind.params or "Respond…" in card.buttons:
        form = await stage.open_form(person, card, "Respond…" if "Respond…" in card.buttons else kind.picks[0])
        await choose(person, form, kind.picks)
        for mistake in kind.mistakes:
            assert await fields_at_fault(person, mistake) == list(mistake)
        ticks = {label: ["Yes"] if value else None for label, value in kind.enters.items() if isinstance(value, bool)}
        assert (await person.submit(kind.enters | ticks)).errors == {}
    else:
        await person.click(card, kind.picks[0])


async def choose(person, form, picks):
    for block in form.inputs:
        if (label := block["label"]["text"]).startswith("Choose one"):
            listed = [option["text"]["text"] for option in options_of(block["element"])]
            labels = [label_for(pick, listed or await person.search(label, pick)) for pick in picks]
            await person.fill({label: labels if label.endswith("or more") else labels[0]})


def label_for(option, labels):
    """The one label that a reader could take for this option."""
    [label] = [each for each in labels if re.fullmatch(".*".join(map(re.escape, each.split("…"))), option)]
    return label


async def fields_at_fault(person, entries):
    try:
        return list((await person.submit(entries)).errors)
    except Refused as by_slack:
        return [block["label"]["text"] for block in person.modal.inputs if block["block_id"] in by_slack.by_block]


@pytest.mark.parametrize("name", KINDS)
async def test_the_task_gets_exactly_what_was_meant(stage, answered, name):
    if isinstance(task := answered[name], Exception):
        raise task
    kind, result = KINDS[name], await task.result()
    assert result["chosen_options"] == list(kind.picks)
    # As JSON, where 3.0 is not 3 and false is not 0.
    assert json.dumps(result["params_input"], sort_keys=True) == json.dumps(kind.values, sort_keys=True)
    await stage.closes(await stage.card(task), "by approver in Airflow" if kind.in_airflow_only else " in Slack · ")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def ended(stage, answered):
    for task in answered.values():
        if not isinstance(task, Exception):
            card = await stage.card(task)
            await stage.until(lambda card=card: re.search(" by .* in (Slack|Airflow) · ", card.text))


async def test_nothing_pings_or_unfurls_and_slack_refuses_nothing(stage, ended):
    assert (stage.slack.notifications, stage.refused_calls()) == ([], [])
    assert [message.text for message in stage.messages() if message.unfurls] == []


async def test_a_secret_reaches_neither_slack_nor_the_database_nor_the_log(stage, ended):
    sent = json.dumps([call.params for call in stage.slack.calls])
    stored = b"".join(file.read_bytes() for file in stage.folder.glob("hitl-slack.db*")).decode(errors="replace")
    assert "cold_room_north" in sent and "cold_room_north" in stored
    assert [secret for secret in SECRETS if secret in sent + stored + stage.bot.output] == []


async def test_even_debug_logs_name_the_request_and_hold_no_token_body_or_value(stage, ended):
    for event in ("request taken up", "click settled"):
        named = {(line["dag"], line["run"], line["task"]) for line in stage.bot.logs(event)}
        assert ("request_kinds", stage.runs[0].run_id, "remark") in named
    private = ("xoxb-", "xapp-", "eyJ", "ticket=", "cold_room_north", "matching parent", "counted", "shards")
    assert [words for words in private if words in stage.bot.output] == []
