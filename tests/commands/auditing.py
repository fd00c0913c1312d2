"""Records to keep, and the `audit` command to read them with."""

import asyncio
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from hitl_slack_bot.cli import main
from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.core.chain import digest
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.store.audit import Addition

RULES = '{"route":{"approvals":2}}'


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def record(when="2027-01-31 09:30", **changes):
    who = {"slack_user": "U0APPROVER", "email": "approver@example.com", "options": ("Approve",)}
    what = {"dag_id": "report", "task_id": "approve", "run_id": "run", "map_index": -1, "try_number": 1}
    return AuditRecord(**{"at": at(when), "result": "answered"} | who | what | changes)


def with_evidence(record, body, **more):
    shown = Question(**{"subject": "Pay?", "body": body, "options": ("Approve", "Reject")} | more).model_dump_json()
    return Addition(record.but(shown=digest(shown), rules=digest(RULES)), [shown, RULES])


@pytest.fixture
def keep(sqlite_url, open_store):
    async def add(*records, url=sqlite_url):
        store = await open_store(url)
        async with store.database.transaction() as connection:
            await store.audit.extend(connection, [r if isinstance(r, Addition) else Addition(r) for r in records])
        return store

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
