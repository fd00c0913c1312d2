import asyncio
import csv
import io
import json
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from hitl_slack_bot.commands.audit.periods import period
from tests.commands.auditing import at, record, with_evidence
from tests.commands.running import start
from tests.support.browser import browser_page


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


async def test_a_part_a_deputy_and_a_reason_are_in_every_format(keep, audit):
    await keep(record(result="voted", part="Finance", deputy=True, reason="Checked twice"), record(result="bypassed"))
    for style in ("table", "html"):
        output = await audit("--format", style)
        assert all(text in output for text in ("as deputy for Finance", "Checked twice", "bypassed")), style
    header, vote, _ = csv.reader(io.StringIO(await audit("--format", "csv")))
    assert ",".join(header).startswith(
        "at,result,via,slack_user,email,airflow_user,dag_id,run_id,task_id,map_index,try_number,attempt,subject,"
        "options,values,reason,batch,part,deputy,"
    )
    assert vote[15:19] == ["Checked twice", "", "Finance", "True"]
    assert json.loads(await audit("--format", "json"))[0].items() >= {"part": "Finance", "deputy": True}.items()


async def test_a_person_is_found_under_any_of_their_names(keep, audit):
    await keep(
        record(run_id="a", email=None),
        record(run_id="b"),
        record(run_id="c", slack_user="U0AGAIN", airflow_user="ann"),
        record(run_id="d", via="airflow", slack_user=None, email=None, airflow_user="Ann"),
        record(run_id="e", slack_user="U0OTHER", email="other@example.com"),
    )
    for name in ("u0approver", "U0AGAIN", "Approver@example.com", "ANN"):
        found = json.loads(await audit("--format", "json", "--person", name))
        assert "".join(each["run_id"] for each in found) == "abcd", name


async def test_the_summary_gives_outcomes_and_times_to_decide(keep, audit):
    def after(minutes, **changes):
        return record(asked_at=record().at - 60 * minutes, route="any DAG", **changes)

    await keep(
        *(after(minutes) for minutes in range(1, 11)),
        after(111, options=("Reject",), email=None),
        after(999, via="timeout", slack_user=None, email=None),
        after(500, result="refused"),
        after(30, result="voted", slack_user="U0SECOND", email=None),
        record(dag_id="old", via="airflow", slack_user=None, email=None, airflow_user="admin"),
    )
    assert [line.split() for line in (await audit("--summary")).splitlines()] == [
        line.split()
        for line in """\
            BY      NAME                  DECISIONS  APPROVED  REJECTED  DEFAULTED  VOTED  REFUSED  MEDIAN  P90
            dag     report                12         10        1         1          1      1        6m      10m
            dag     old                   1          1         -         -          -      -        -       -
            route   any DAG               12         10        1         1          1      1        6m      10m
            route   (unknown)             1          1         -         -          -      -        -       -
            person  approver@example.com  11         10        1         -          -      1        6m      10m
            person  U0SECOND              -          -         -         -          1      -        30m     30m
            person  admin                 1          1         -         -          -      -        -       -
        """.strip().splitlines()
    ]
    [as_json, *_] = json.loads(await audit("--summary", "--format", "json"))
    [as_csv, *_] = csv.DictReader(io.StringIO(await audit("--summary", "--format", "csv")))
    assert (as_json["median_seconds"], as_json["p90_seconds"], as_csv["p90_seconds"]) == (360, 600, "600.0")


async def test_full_adds_the_evidence_but_none_of_a_link_only_request(keep, audit):
    await keep(with_evidence(record(), "To DE89"), with_evidence(record(link_only=True), "To DE89"), record())
    shown, hidden, bare = (each["evidence"] for each in json.loads(await audit("--full")))
    assert (shown["shown"]["body"], shown["rules"]) == ("To DE89", {"route": {"approvals": 2}})
    assert (hidden, bare) == (shown | {"shown": None}, {"shown": None, "rules": None})


@pytest.mark.parametrize("arguments", ["--full --format csv", "--full --summary", "--verify --dag a"])
async def test_options_that_do_not_go_together_are_refused(arguments, audit):
    assert f"Error: {arguments.split()[0]} " in await audit(*arguments.split(), exit_code=2)


async def test_the_report_has_a_section_for_each_decision_and_peoples_text_stays_text(keep, audit, tmp_path):
    text = """"'></pre></td><script>document.title = 1</script><img src=x><b>{{ 7 * 7 }}"""
    everywhere = dict.fromkeys(("subject", "reason", "part", "email", "dag_id", "route", "deployment"), text)
    hostile = record(request="a", options=(text,), values={text: text}, card="javascript:alert(1)", **everywhere)
    await keep(
        with_evidence(hostile.but(result="voted"), f"{text}\n\u202e", options=(text,), params=[{"key": text}]),
        with_evidence(record(request="b", link_only=True, card="https://slack.com/archives/C1/p1"), "Salaries"),
        with_evidence(hostile, "Since changed"),
    )
    (report := tmp_path / "report.html").write_text(await audit("--format", "html"), encoding="utf-8")
    async with browser_page(report.as_uri()) as page:
        first, second = await page.locator("section").all_inner_texts()
        assert f"{text}\n\\u202e" in first and "for records 3" in first
        assert "only a digest is kept" in second and "Salaries" not in await page.content()
        assert await page.locator("script, img, b, link, iframe").count() == 0
        assert await page.locator("a").all_inner_texts() == ["https://slack.com/archives/C1/p1"]
        assert (await page.locator(".chart .bar .approved").first.bounding_box())["width"] > 0


async def test_the_report_has_the_text_of_a_request_that_was_link_only_at_first(keep, audit):
    await keep(
        with_evidence(record(request="a", result="refused", link_only=True), "Salaries"),
        with_evidence(record(request="a"), "Salaries"),
    )
    report = await audit("--format", "html")
    assert report.count("Salaries") == report.count("only a digest is kept") == 1
