"""The audit as one HTML page: charts, then a section for each decision."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TextIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hitl_slack_bot.commands.audit import records
from hitl_slack_bot.commands.audit.evidence import Evidence
from hitl_slack_bot.commands.audit.formats import as_json
from hitl_slack_bot.commands.audit.summary import COUNTS, OUTCOMES, Summary, length_of_time, outcome_of
from hitl_slack_bot.commands.terminal import inert
from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.core.chain import UNCHAINED
from hitl_slack_bot.store.audit import Audit, Entry


@dataclass
class _Decision:
    """The records of one request."""

    entries: list[Entry] = field(default_factory=list)
    shown: dict[tuple[str, bool], tuple[Any, list[int]]] = field(default_factory=dict)
    """By digest and whether it is kept, each text with the numbers of the records that name it. Both can change."""
    rules: dict[tuple[str, bool], tuple[Any, list[int]]] = field(default_factory=dict)

    @property
    def ending(self) -> AuditRecord | None:
        return next((each.record for each in reversed(self.entries) if each.record.result == "answered"), None)

    def add(self, entry: Entry, evidence: dict[str, Any]) -> None:
        self.entries.append(entry)
        record = entry.record
        for texts, name, kind in ((self.shown, record.shown, "shown"), (self.rules, record.rules, "rules")):
            if name:
                texts.setdefault((name, evidence[kind] is not None), (evidence[kind], []))[1].append(entry.number)


async def write_report(
    audit: Audit, entries: AsyncIterator[Entry], filters: list[str], now: datetime, out: TextIO, *, only_charts: bool
) -> None:
    summary, evidence = Summary(await audit.aliases()), Evidence(audit.texts)
    decisions: dict[object, _Decision] = {}
    async for entry in entries:
        record = entry.record
        summary.add(record)
        if not only_charts:
            # A record from before the chain has no `request`. One of an unknown request has no `attempt` either.
            key = record.attempt if record.attempt in decisions else record.request or record.attempt or entry.number
            decisions.setdefault(key, _Decision()).add(entry, await evidence.of(entry))
    span = await audit.span()

    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "moment": lambda at: f"{datetime.fromtimestamp(at, now.tzinfo):%Y-%m-%d %H:%M:%S}",
        "length_of_time": length_of_time,
        "outcome": outcome_of,
        "capacity": records.capacity,
        "task_name": records.task_name,
        "value": lambda value: value if isinstance(value, str) else as_json(value),
    }
    page = pages.get_template("report.html").generate(
        summary=summary.rows(),
        decisions=decisions.values(),
        filters=filters,
        now=now,
        head=span.head if span and span.head.hash != UNCHAINED else None,
        outcomes=OUTCOMES,
        other_counts=COUNTS[len(OUTCOMES) :],
    )
    out.writelines(page)


def _visible(value: object) -> object:
    """Keeps line breaks and tabs, and spells out what would hide or reorder the text around it."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return re.sub(r"[^\n\t]+", lambda found: inert(found[0]), value.replace("\r\n", "\n"))
