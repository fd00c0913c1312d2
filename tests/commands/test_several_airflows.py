"""`doctor` and `status` with a production and a staging Airflow."""

import asyncio
import io
import json

import pytest
import respx

from hitl_slack_bot.commands import status as status_command
from hitl_slack_bot.settings import load_settings
from hitl_slack_demo.processes import free_port
from tests.commands.running import report, settings, start
from tests.support.fake_airflow import HOST, FakeAirflow

STAGING, STAGING_HOST = "HITL_SLACK_AIRFLOW__STAGING__", "http://staging.test"


@pytest.fixture
def prod():
    return FakeAirflow()


@pytest.fixture
def staging():
    return FakeAirflow("3.1.8")


@pytest.fixture
def environment(sandbox, prod, staging, tmp_path):
    def written(routes="route = []", **changes):
        (file := tmp_path / "routes.toml").write_text(routes)
        both = {f"{STAGING}HOST": STAGING_HOST, f"{STAGING}USERNAME": "bot", f"{STAGING}PASSWORD": "bot"}
        return settings(sandbox, HOST, tmp_path, HITL_SLACK_NAME="prod", HITL_SLACK_CONFIG=str(file), **both) | changes

    with respx.mock(assert_all_called=False) as router:
        router.route(url__startswith=HOST).mock(side_effect=prod.transport.handler)
        router.route(url__startswith=STAGING_HOST).mock(side_effect=staging.transport.handler)
        yield written


@pytest.fixture
async def status(environment, open_store, sqlite_url):
    await open_store(sqlite_url)

    async def run(style="json", **changes):
        out, errors = io.StringIO(), io.StringIO()
        is_complete = await status_command.status(load_settings(environment(**changes)), out, errors, style=style)
        return is_complete, out.getvalue(), errors.getvalue()

    return run


async def test_doctor_names_each_airflows_findings_and_explains_the_route_in_each(environment, prod, staging):
    prod.ask()
    staging.ask()
    routes = '[[route]]\nairflow = "stag*"\nchannel = "#finance"\napprovers = ["U0SECOND"]'
    found = await report(environment(routes), "report", "approve")

    assert found.failures == {}
    assert found("[prod] Airflow") == f"ok version 3.3.2 at {HOST}"
    assert found("[staging] Airflow") == f"ok version 3.1.8 at {STAGING_HOST}"
    assert found("[prod] Route for report › approve").startswith("ok route 2")
    assert found("[staging] Route for report › approve").startswith("ok route 1")
    assert found("Approver U0SECOND") == "ok is U0SECOND"


@pytest.mark.parametrize(
    ("field", "value", "subject"),
    [("PASSWORD", "s3cret", "[staging] Airflow"), ("HOST", "s3cret", "Settings"), ("ANSWER_AS", "me", "Settings")],
)
async def test_one_airflows_wrong_setting_is_named_and_stops_no_other_check(field, value, subject, environment):
    found = await report(environment(**{STAGING + field: value}))
    assert list(found.failures) == [subject]
    assert STAGING + field in found.failures[subject]
    assert {found(each).split()[0] for each in ("[prod] Airflow login", "Route 1", "Channel #approvals")} == {"ok"}
    assert "s3cret" not in str(found)


async def test_doctor_checks_the_others_while_one_hangs(environment, prod, staging):
    reached = asyncio.Event()
    staging.after_call = lambda call: reached.set() if call.operation == "get_guard" else None
    prod.before_call = lambda _: reached.wait()
    assert (await asyncio.wait_for(report(environment()), 20)).failures == {}


async def test_a_route_for_no_configured_airflow_fails(environment):
    found = await report(environment('[[route]]\nairflow = ["PROD", "stagin"]\napprovers = ["U0SECOND"]'))
    assert list(found.failures) == ["Settings"]
    assert all(words in found.failures["Settings"] for words in ('"stagin"', "prod, staging"))


async def test_people_and_routes_are_judged_by_how_each_airflow_is_answered(environment):
    routes = '[[route]]\ntasks = "open"\n[people.staging]\nU0GUEST = "viewer"'
    as_person = {f"{STAGING}ANSWER_AS": "person", "HITL_SLACK_APPROVERS": "U0GUEST,U0SECOND"}
    found = await report(environment(routes, **as_person))
    assert list(found.failures) == ["[staging] Approver U0SECOND"]
    assert "as a link only" in found("[prod] Route 1")
    assert "whoever Airflow allows" in found("[staging] Route 1")


async def test_status_lists_the_same_run_in_each_airflow_oldest_first(status, prod, staging):
    staging.now = lambda: prod.now() - 60
    prod.ask()
    staging.ask()
    is_complete, out, errors = await status()
    assert (is_complete, errors) == (True, "")
    assert [(each["airflow"], each["link"].split("/")[2]) for each in json.loads(out)] == [
        ("staging", "staging.test"),
        ("prod", "airflow.test"),
    ]
    _, table, _ = await status("table")
    assert [line.split()[0] for line in table.splitlines() if line[:1].isalpha()] == ["AIRFLOW", "staging", "prod"]


async def test_status_shows_no_name_where_there_is_none(status, prod):
    prod.ask()
    assert json.loads((await status(HITL_SLACK_NAME=""))[1])[0]["airflow"] is None
    assert (await status("table", HITL_SLACK_NAME=""))[1].startswith("AGE")


@pytest.mark.parametrize("fault", ["down", "delay"])
async def test_status_lists_the_others_when_one_is_down_or_slow(fault, status, prod, staging, monkeypatch):
    monkeypatch.setattr(status_command, "_FIRST_REPLY_WITHIN", 3)
    prod.ask()
    setattr(staging, fault, 3600)
    is_complete, out, errors = await status()
    assert (is_complete, [each["airflow"] for each in json.loads(out)]) == (False, ["prod"])
    assert errors.startswith("Error: [staging] ")
    assert f"check {STAGING}HOST" in errors


async def test_status_warns_of_a_teams_broken_file(status):
    is_complete, _, errors = await status(routes='[[route]]\ndags = "growth_*"\ninclude = "absent.toml"')
    assert is_complete
    assert errors.startswith("Warning: ")
    assert "absent.toml" in errors


async def test_status_exits_with_1_and_lists_nothing_when_no_airflow_answers(sandbox, open_store, sqlite_url, tmp_path):
    await open_store(sqlite_url)
    environment = settings(sandbox, f"http://127.0.0.1:{free_port()}", tmp_path)
    process = await start("status", folder=tmp_path, environment=environment)
    out, errors = await process.communicate()
    assert (process.returncode, out) == (1, b"")
    assert errors.startswith(b"Error: Cannot connect to Airflow")
