"""An audit record as the fields of JSON and CSV, or the cells of a table."""

from datetime import datetime, tzinfo
from typing import Any

from hitl_slack_bot.commands.audit.formats import as_json
from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.core.chain import UNCHAINED
from hitl_slack_bot.core.wording import named
from hitl_slack_bot.store.audit import Entry

COLUMNS = (*AuditRecord.model_fields, "number", "hash", "before_chain")


def fields(entry: Entry, zone: tzinfo | None) -> dict[str, Any]:
    def moment(at: float | None) -> str | None:
        return None if at is None else datetime.fromtimestamp(at, zone).isoformat(timespec="milliseconds")

    record = entry.record
    in_chain = {"number": entry.number, "hash": entry.hash or None, "before_chain": entry.hash == UNCHAINED}
    return dict(record) | {"at": moment(record.at), "asked_at": moment(record.asked_at)} | in_chain


def heading(zone: tzinfo | None) -> list[str]:
    return [f"TIME ({zone})", "RESULT", "VIA", "WHO", "DAG", "TASK", "RUN", "TRY", "ANSWER"]


def cells(entry: Entry, zone: tzinfo | None) -> tuple[object, ...]:
    record = entry.record
    answer = (
        ", ".join(record.options),
        as_json(record.values) if record.values else "",
        f"({record.reason})" if record.reason else "",
        "[before the chain]" if entry.hash == UNCHAINED else "",
    )
    return (
        f"{datetime.fromtimestamp(record.at, zone):%Y-%m-%d %H:%M:%S}",
        record.result,
        record.via,
        " ".join(filter(None, (record.email or record.slack_user or record.airflow_user, capacity(record)))),
        record.dag_id and named(record.airflow, record.dag_id),
        task_name(record),
        record.run_id,
        record.try_number,
        " ".join(filter(None, answer)),
    )


def task_name(record: AuditRecord) -> str | None:
    is_mapped = record.map_index is not None and record.map_index >= 0
    return f"{record.task_id}[{record.map_index}]" if is_mapped else record.task_id


def capacity(record: AuditRecord) -> str:
    """In which part of a sign-off the person acted, and whether as a deputy."""
    return " ".join(filter(None, ("as deputy" if record.deputy else "", record.part and f"for {record.part}")))
