"""`hitl-slack audit`: prints the record of answers, votes and refusals."""

import re
from contextlib import aclosing
from datetime import datetime
from typing import TextIO

from hitl_slack_bot.commands.audit import formats, periods
from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.store.audit import Audit
from hitl_slack_bot.store.database import Database

_MENTION = re.compile(r"<@(\w+)(\|.*)?>|@(.+)")


async def audit(
    url: str,
    out: TextIO,
    *,
    style: str,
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
    database = Database.at(url)
    try:
        if await database.schema() is None:
            raise Problem(
                f"The bot has never used {database.file or 'this database'}: "
                "set HITL_SLACK_DATABASE_URL as the bot has it, or run this in the bot's folder"
            )
        found = Audit(database).search(
            dag_id=dag and dag.strip(), person=person and _bare(person.strip()), since=start, before=end
        )
        async with aclosing(found) as records:
            await formats.WRITERS[style](records, now.tzinfo, out)
        out.flush()
    finally:
        await database.close()


def _bare(person: str) -> str:
    mention = _MENTION.fullmatch(person)
    return mention[1] or mention[3] if mention else person
