import asyncio
import csv
import io
import json
import sys
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner

from hitl_slack_bot.cli import main
from hitl_slack_bot.commands.audit.periods import period
from hitl_slack_bot.core.audit import AuditRecord
from tests.commands.running import start


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def record(when="2027-01-31 09:30", **changes):
    who = {"slack_user": "U0APPROVER", "email": "approver@example.com", "options": ("Approve",)}
    what = {"dag_id": "report", "task_id": "approve", "run_id": "run", "map_index": -1, "try_number": 1}
    return AuditRecord(**{"at": at(when), "result": "answered"} | who | what | changes)


@pytest.fixture
def keep(sqlite_url, open_store):
    async def add(*records, url=sqlite_url):
        store = await open_store(url)
        async with store.database.transaction() as connection:
            for each in records:
                await store.audit.add(connection, each)

    return add


@pytest.fixture
def audit(sqlite_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def run(*arguments, url=sqlite_url, exit_code=0):
        environment = {"HITL_SLACK_DATABASE_URL": url}
        result = await asyncio.to_thread(CliRunner().invoke, main, ["audit", *arguments], env=environment)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run


async def test_the_table_lines_up_and_names_its_time_zone(keep, audit, database_url):
    refused = record(result="refused", dag_id="報告", map_index=3, values={"n": 2.0}, reason="Not an approver.")
    await keep(record(), refused, url=database_url)
    assert (await audit("--tz", "europe/berlin", url=database_url)).splitlines() == [
        "TIME (Europe/Berlin)  RESULT    VIA    WHO                   DAG     TASK        RUN  TRY  ANSWER",
        "2027-01-31 10:30:00   answered  slack  approver@example.com  report  approve     run  1    Approve",
        "2027-01-31 10:30:00   refused   slack  approver@example.com  報告    approve[3]  run  1    Approve"
        ' {"n": 2.0} (Not an approver.)',
    ]


async def test_filters(keep, audit):
    await keep(
        record("2027-01-30 23:30", run_id="a"),
        record("2027-01-31 23:59:59.5", run_id="b", dag_id="pay"),
        record("2027-02-01", run_id="c", slack_user=None, email=None, airflow_user="admin"),
    )
    expected = {
        "": "abc",
        "--dag pay": "b",
        "--dag none": "",
        "--person Approver@Example.com": "ab",
        "--person <@U0APPROVER> --dag report": "a",
        "--person @admin": "c",
        "--since 2027-01-31 --until 2027-01-31": "b",
        "--since 2027-01-31 --until 2027-01-31 --tz Europe/Berlin": "a",
        "--until 2027-01": "ab",
    }
    for arguments, runs in expected.items():
        found = json.loads(await audit("--format", "JSON", *arguments.split()))
        assert "".join(each["run_id"] for each in found) == runs, arguments


@pytest.mark.parametrize(
    ("written", "first", "last"),
    [
        (" Yesterday ", "2027-03-27 23:00", "2027-03-28 22:00"),
        ("today", "2027-03-28 22:00", "2027-03-29 22:00"),
        ("2026/12", "2026-11-30 23:00", "2026-12-31 23:00"),
        ("2027-1-5 9:30", "2027-01-05 08:30", None),
        ("2027-01-05T09:30:15Z", "2027-01-05 09:30:15", None),
        ("2027-01-05 09:30 UTC", "2027-01-05 09:30", None),
        ("2027-01-05 09:30 -05:00", "2027-01-05 14:30", None),
        ("2 days ago", "2027-03-27 10:00", None),
        ("1h30m", "2027-03-29 08:30", None),
    ],
)
def test_dates_as_people_write_them(written, first, last):
    day_after_the_clocks_changed = datetime(2027, 3, 29, 12, tzinfo=ZoneInfo("Europe/Berlin"))
    assert period("--since", written, day_after_the_clocks_changed) == (at(first), at(last or first))


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("--since 03/04/2027", "--since: '03/04/2027' is not a date: write 2027-01-31"),
        ("--until 2027-02-30", "is not a date"),
        ("--until 9999-12-31", "is not a date"),
        ("--since today --until yesterday", "swap them"),
        ("--tz Mars/Olympus", "is not a time zone"),
    ],
)
async def test_a_bad_filter_is_explained(arguments, says, audit):
    assert says in await audit(*arguments.split(), exit_code=1)


async def test_no_cell_is_a_formula(keep, audit):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t=1", "\r=1", "＝1", "a;=1", 'a;"=1', "a\n=1"]
    await keep(*(record(subject=text, options=(text,), values={"x": "\x9b", "é": 1}) for text in texts))
    output = await audit("--format", "csv")
    for delimiter in ",;":
        cells = {cell for row in csv.reader(io.StringIO(output), delimiter=delimiter) for cell in row}
        assert {cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))} <= {"-1"}
    rows = list(csv.DictReader(io.StringIO(output)))
    assert [row["subject"] for row in rows[:3]] == ["'=1+1", "'+1", "'-1"]
    assert (rows[0]["at"], json.loads(rows[0]["values"])) == ("2027-01-31T09:30:00.000+00:00", {"x": "\x9b", "é": 1})


async def test_nothing_acts_on_the_terminal_and_json_is_exact(keep, audit):
    text = "\x1b[2J\x9b31m\x07\r\n\u202e\0"
    await keep(record(run_id=text, options=(text,), values={text: text, "big": 10**30}, reason=text))
    for style in ("table", "csv", "json"):
        output = await audit("--format", style)
        assert output.replace("\n", "").isprintable()
        assert output.count("\n") == (3 if style == "json" else 2)
    assert json.loads(output)[0]["values"] == {text: text, "big": 10**30}


async def test_it_creates_no_database(audit, database_url, tmp_path):
    assert "The bot has never used" in await audit(url=database_url, exit_code=1)
    assert list(tmp_path.iterdir()) == []


async def test_a_reader_that_leaves_early_causes_no_error(keep, sqlite_url, tmp_path):
    await keep(*[record(reason="long " * 500)] * 300)
    pipeline = '"$0" -m hitl_slack_bot audit | head -n 1'
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    environment = {"HITL_SLACK_DATABASE_URL": sqlite_url}
    process = await asyncio.create_subprocess_exec("sh", "-c", pipeline, sys.executable, env=environment, **pipes)
    out, errors = await process.communicate()
    assert (out[:10], errors) == (b"TIME (UTC)", b"")


async def test_help_imports_none_of_the_bots_libraries(tmp_path):
    process = await start("--help", folder=tmp_path, environment={"PYTHONPROFILEIMPORTTIME": "1"})
    out, imports = await process.communicate()
    assert b"doctor" in out
    assert b"click" in imports
    assert not [name for name in (b"pydantic", b"sqlalchemy", b"slack_sdk", b"asyncio") if name in imports]
