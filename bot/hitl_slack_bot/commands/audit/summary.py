"""Counts and times to decide, by DAG, route and person."""

from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median, quantiles
from typing import Any, get_args

from hitl_slack_bot.core.aliases import Aliases
from hitl_slack_bot.core.audit import AuditRecord, Result
from hitl_slack_bot.core.question import APPROVE, REJECT
from hitl_slack_bot.core.wording import named

GROUPINGS = ("dag", "route", "person")
OUTCOMES = ("approved", "rejected", "answered", "defaulted")
COUNTS = (*OUTCOMES, *(result for result in get_args(Result) if result not in OUTCOMES))
COLUMNS = ("by", "name", "decisions", *COUNTS, "median_seconds", "p90_seconds")

_VERDICTS: dict[tuple[str, ...], str] = {(APPROVE,): "approved", (REJECT,): "rejected"}


def outcome_of(record: AuditRecord) -> str:
    """One of `COUNTS`: the record's result, with answers told apart."""
    if record.result != "answered":
        return record.result
    return "defaulted" if record.via == "timeout" else _VERDICTS.get(record.options, "answered")


@dataclass
class _Tally:
    counts: Counter[str] = field(default_factory=Counter)
    waits: "array[float]" = field(default_factory=lambda: array("d"))

    def fields(self) -> dict[str, Any]:
        waits = self.waits
        p90 = quantiles(waits, n=10, method="inclusive")[-1] if len(waits) > 1 else max(waits, default=0)
        return {
            "decisions": sum(self.counts[outcome] for outcome in OUTCOMES),
            **{name: self.counts[name] for name in COUNTS},
            "median_seconds": round(median(waits), 1) if waits else None,
            "p90_seconds": round(p90, 1) if waits else None,
        }


class Summary:
    def __init__(self, aliases: Aliases) -> None:
        self._aliases = aliases
        self._tallies: dict[str, defaultdict[str, _Tally]] = {by: defaultdict(_Tally) for by in GROUPINGS}

    def add(self, record: AuditRecord) -> None:
        outcome = outcome_of(record)
        names = {"dag": named(record.airflow, record.dag_id or "(unknown)"), "route": record.route or "(unknown)"}
        if record.names:
            names["person"] = self._aliases.usual_name(record.names[0])
        # A timeout is nobody's decision. A vote is its voter's, though the request goes on waiting.
        is_decision = record.result == "answered" and outcome != "defaulted"
        for by, name in names.items():
            tally = self._tallies[by][name]
            tally.counts[outcome] += 1
            if record.asked_at is not None and (is_decision or (by, outcome) == ("person", "voted")):
                tally.waits.append(max(record.at - record.asked_at, 0))

    def rows(self) -> list[dict[str, Any]]:
        """With the keys of `COLUMNS`. Within each grouping, the busiest come first."""
        return [
            {"by": by, "name": name} | tally.fields()
            for by, tallies in self._tallies.items()
            for name, tally in sorted(tallies.items(), key=lambda each: (-each[1].counts.total(), each[0]))
        ]


def length_of_time(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    units = [(days, "d"), (hour, "h"), (minute, "m"), (second, "s")]
    first = next((place for place, (amount, _) in enumerate(units) if amount), 3)
    return " ".join(f"{amount}{unit}" for amount, unit in units[first : first + 2] if amount) or "0s"
