"""One of every kind of stored record. `python -m tests.store.first_schema` wrote first_schema.json from them.

That file stands for the databases in use, so it is never written again after a release: the code must go on reading it.
"""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from hitl_slack.rules import Rules
from hitl_slack_bot.core.audit import audit_record
from hitl_slack_bot.core.click import Batch, Place
from hitl_slack_bot.core.message import MessageRef, Note, Origin, Urgency
from hitl_slack_bot.core.question import AirflowUser, Answer, Param, Question
from hitl_slack_bot.core.request import Outcome, Sent, Terms, Vote
from hitl_slack_bot.core.snapshot import Response
from hitl_slack_bot.store.database import SCHEMA, Database
from hitl_slack_bot.store.store import Store
from hitl_slack_bot.store.tables import metadata
from tests.store.records import change, click, message, request, save

DUMP = Path(__file__).with_suffix(".json")

USER = AirflowUser(id="4", name="approver")
ANSWER = Answer(options=("Approve",), values={"share": 2.0, "note": "é\0"})
REF = MessageRef(channel_id="C1", ts="1.000001")
WAITING = request(
    "waiting",
    question=Question(
        subject="Pay?",
        body="**Now**",
        options=("Approve", "Reject"),
        defaults=("Reject",),
        params=(Param(key="share", default=1.5, description="How much", rules={"type": "number"}),),
    ),
    terms=Terms(
        dag_id="reports",
        task_id="waiting",
        tags=("money",),
        starter="requester",
        assignees=(USER,),
        restrictions=(Rules(approvers=("U1", "U2"), approvals=2, self_approval=False, confirm=True),),
    ),
    base_url="https://airflow.example.com",
    deadline=900,
    proposal=ANSWER,
    votes=(Vote(user="U1", identity="airflow:4"),),
    sent=Sent(
        click="c",
        answer=ANSWER,
        users=("U1", "U2"),
        account="4",
        at=150,
        reply=Response(answer=ANSWER, at=151, by=USER),
    ),
    reminded=("remind",),
)
REQUESTS = [
    WAITING,
    request("mapped", 0, map_label="north", why_no_buttons="It has a secret field.", withheld=("Reject",)),
    request(
        "ended", outcome=Outcome(kind="answered", at=200, answer=ANSWER, by=USER, slack_users=("U1",), task="done")
    ),
]
MESSAGES = [
    message("group", kind="group", origin=Origin(attempt=WAITING.attempt, subject="Pay?")),
    message("note", kind="note", parent=WAITING.key, note=Note(text="For", people=("U1",), while_open=True)),
    message("private", kind="private", user="U1", thread_ts=REF.ts, note=Note(text="No", subject="Pay?", link="x")),
]
CLICK = click("c", WAITING.key, "U2", intent="endorse", answer=ANSWER, proposal_id="proposal")
BATCH = Batch(id="b", user="U1", option=0, label="Approve", keys=("x",), place=Place(surface="home"), link="x")
RECORD = audit_record(WAITING, "voted", 120, ANSWER, slack_user="U1", email="approver@example.com")


async def _write(file):
    store = Store(Database.at(f"sqlite:///{file}"))
    await store.database.migrate()
    await save(store, *REQUESTS, wake_at=300)
    for each in MESSAGES:
        await change(store, store.messages.add, each, Urgency.FRESH, 100)
    await store.messages.bind(WAITING.key, REF)
    await change(store, store.messages.change, "group", offer=REF.model_dump_json())
    await store.clicks.add([CLICK])
    await store.clicks.offer_batch(BATCH, 100)
    await change(store, store.audit.add, RECORD)
    await change(store, store.remember, "channel:#approvals", "C1")
    await store.database.close()


if __name__ == "__main__":
    assert SCHEMA == "0001"
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_write(f"{folder}/first.db"))
        with closing(sqlite3.connect(f"{folder}/first.db")) as written:
            written.row_factory = sqlite3.Row
            # The migration itself writes the lease's row.
            tables = sorted(metadata.tables.keys() - {"hitl_slack_lease"})
            rows = {name: [dict(row) for row in written.execute(f"SELECT * FROM {name}")] for name in tables}
    DUMP.write_text(json.dumps(rows, indent=1) + "\n")
