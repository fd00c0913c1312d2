"""Fills the bot's database and the sandbox as if the bot had taken the requests up and posted them long ago."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import bindparam, update

from benchmarks.rig.airflow import DAG_ID
from benchmarks.rig.inputs import Ask
from hitl_slack_bot.core.audit import audit_record
from hitl_slack_bot.core.message import Message, Urgency
from hitl_slack_bot.core.question import Answer, fingerprint
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.features.review import REVIEWED, settings_fingerprint
from hitl_slack_bot.settings import Settings
from hitl_slack_bot.slack.actions import marked
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.sources.hitl.intake import HandoffFacts, new_request
from hitl_slack_bot.sources.hitl.rows import read_snapshot
from hitl_slack_bot.sources.hitl.source import links
from hitl_slack_bot.store import tables
from hitl_slack_bot.store.audit import Addition
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.store import Store
from hitl_slack_demo import sandbox
from hitl_slack_demo.sandbox.default import APPROVER

_OWNER = "benchmark"
_POSTED = update(tables.messages).where(tables.messages.c.id == bindparam("message"))


class _Batch:
    """Stands in for a database connection, so that the store's single writes go in as a few large ones."""

    def __init__(self) -> None:
        self.rows: defaultdict[Any, list[dict[str, Any]]] = defaultdict(list)

    async def execute(self, statement: Any, row: dict[str, Any]) -> None:
        self.rows[statement].append(row)


async def prepare(settings: Settings, workspace: sandbox.Workspace, asks: Sequence[Ask], audited: int) -> None:
    store, now = Store(Database.at(settings.database_url)), time.time()
    batch: Any = _Batch()
    requests = [_taken_up(ask) for ask in asks]
    for request in requests:
        key, channel, ts = request.key, workspace.channel(request.target).id, workspace.new_ts()
        content = Card(
            request,
            rules_for(request.terms, settings.routing),
            links(settings.airflows[""].host, request.path),
            owner=_OWNER,
        ).layouts()[0]()
        content["blocks"] = marked(content["blocks"], key)
        workspace.add_message(
            sandbox.Message(workspace.with_ids(content["blocks"]), channel, ts, workspace.app, content["text"])
        )
        await store.requests.save(batch, request, None)
        await store.messages.add(batch, Message(id=key, kind="card", target=request.target), Urgency.BACKLOG, now)
        posted = {"channel_id": channel, "ts": ts, "digest": fingerprint(content), "stale": False}
        await batch.execute(_POSTED, {"message": key, **posted})
    records = []
    for age in range(audited, 0, -1):
        request, answer = requests[age % len(requests)], Answer(options=("Approve",))
        records.append(Addition(audit_record(request, "answered", now - age * 60, answer, slack_user=APPROVER)))
    try:
        await store.database.migrate()
        for statement, rows in batch.rows.items():
            await store.database.write(statement, rows)
        reviewed = settings_fingerprint(
            settings.routing, [(each.host, each.public_url) for each in settings.airflows.values()]
        )
        facts = {REVIEWED: reviewed, "owner": _OWNER} | {f"searched:{each}": str(now) for each in workspace.channels}
        async with store.database.transaction() as connection:
            if records:
                await store.audit.extend(connection, records)
            for name, value in facts.items():
                await store.remember(connection, name, value)
    finally:
        await store.database.close()


def _taken_up(ask: Ask) -> Request:
    row = to_jsonable_python(vars(ask))
    task = {"dag_id": DAG_ID, "dag_run_id": ask.run_id, "task_id": ask.task_id, "map_index": ask.map_index}
    row["task_instance"] = task | {"id": row["id"], "try_number": 1, "state": "awaiting_input"}
    snapshot, seen_at = read_snapshot(row), ask.created_at.timestamp()
    assert snapshot
    facts: dict[str, Any] = {"target": ask.channel, "tags": ("deploys",), "starter": "requester"}
    return new_request(snapshot, HandoffFacts(), airflow_renews=False, seen_at=seen_at, **facts)
