"""`hitl-slack audit`: prints the record of answers, votes and refusals, sums it up, or checks its chain."""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager
from datetime import datetime, tzinfo
from typing import TextIO, TypeVar

from hitl_slack_bot.commands.audit import formats, periods, records
from hitl_slack_bot.commands.audit.evidence import Evidence
from hitl_slack_bot.commands.audit.summary import COLUMNS, COUNTS, OUTCOMES, Summary, length_of_time
from hitl_slack_bot.commands.audit.verify import verify
from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.core.chain import Head
from hitl_slack_bot.store.audit import Audit, Entry
from hitl_slack_bot.store.database import SCHEMA, Database

T = TypeVar("T")

_MENTION = re.compile(r"<@(\w+)(\|.*)?>|@(.+)")


async def audit(
    url: str,
    out: TextIO,
    *,
    style: str,
    full: bool,
    summary: bool,
    dag: str | None,
    person: str | None,
    since: str | None,
    until: str | None,
    zone: str,
) -> None:
    now = datetime.now(periods.time_zone(zone))
    start = None if since is None else periods.period("--since", since, now)[0]
    end = None if until is None else periods.period("--until", until, now)[1]
    if start is not None and end is not None and start >= end:
        raise Problem("--since is not before --until, so nothing could match: swap them")
    dag, person = dag and dag.strip(), person and _bare(person.strip())
    async with (
        _opened(url) as stored,
        aclosing(stored.search(dag_id=dag, person=person, since=start, before=end)) as entries,
    ):
        if style == "html":
            # Imported here, so that the other formats do not load Jinja.
            from hitl_slack_bot.commands.audit.report import write_report

            given = {"DAG": dag, "person": person, "since": since, "until": until}
            filters = [f"{name} {value}" for name, value in given.items() if value]
            await write_report(stored, entries, filters, now, out, only_charts=summary)
        elif summary:
            await _write_summary(Summary(await stored.aliases()), entries, style, out)
        elif full:
            evidence = Evidence(stored.texts)
            rows = (records.fields(each, now.tzinfo) | {"evidence": await evidence.of(each)} async for each in entries)
            await formats.write_json(rows, out)
        else:
            await _write_records(entries, style, now.tzinfo, out)
    out.flush()


async def check_chain(url: str, written_head: str | None) -> str:
    head = Head.parse(written_head or "")
    if written_head is not None and head is None:
        raise Problem(
            f"--verify: {written_head!r} is not a head: copy the number, colon and 64 hex digits "
            'from a line of the bot\'s log that says "audit chain"'
        )
    async with _opened(url) as stored:
        return await verify(stored, head)


@asynccontextmanager
async def _opened(url: str) -> AsyncIterator[Audit]:
    database = Database.at(url)
    try:
        if (schema := await database.schema()) is None:
            raise Problem(
                f"The bot has never used {database.file or 'this database'}: "
                "set HITL_SLACK_DATABASE_URL as the bot has it, or run this in the bot's folder"
            )
        if schema != SCHEMA:
            raise Problem(
                f"An earlier release wrote this database (schema {schema}), and this command changes nothing: "
                "start this release's bot on it once, or read it with the earlier release"
            )
        yield Audit(database)
    finally:
        await database.close()


async def _write_records(entries: AsyncIterator[Entry], style: str, zone: tzinfo | None, out: TextIO) -> None:
    if style == "table":
        await formats.write_table(records.heading(zone), (records.cells(each, zone) async for each in entries), out)
        return
    rows = (records.fields(each, zone) async for each in entries)
    await (formats.write_json(rows, out) if style == "json" else formats.write_csv(records.COLUMNS, rows, out))


async def _write_summary(summary: Summary, entries: AsyncIterator[Entry], style: str, out: TextIO) -> None:
    async for entry in entries:
        summary.add(entry.record)
    rows = summary.rows()
    if style == "json":
        await formats.write_json(_each(rows), out)
    elif style == "csv":
        await formats.write_csv(COLUMNS, _each(rows), out)
    else:
        counts = [name for name in COUNTS if name in OUTCOMES[:2] or any(row[name] for row in rows)]
        plain, times = ["by", "name", "decisions", *counts], COLUMNS[-2:]
        cells = ([*(row[name] for name in plain), *(length_of_time(row[name]) for name in times)] for row in rows)
        await formats.write_table([*map(str.upper, plain), "MEDIAN", "P90"], _each(cells), out)


async def _each(items: Iterable[T]) -> AsyncIterator[T]:
    for item in items:
        yield item


def _bare(person: str) -> str:
    mention = _MENTION.fullmatch(person)
    return mention[1] or mention[3] if mention else person
