"""Records to store, and one-step ways to store them."""

from hitl_slack_bot.core.click import Click, Place
from hitl_slack_bot.core.message import Message, Urgency
from hitl_slack_bot.core.question import Answer, Question
from hitl_slack_bot.core.request import Outcome, Request, Terms
from hitl_slack_bot.core.snapshot import Attempt, TaskPath

APPROVAL = Question(subject="Publish?", options=("Approve", "Reject"))


def request(name="a", index=-1, *, ended=None, created_at="2027-01-01T09:00:00.000001Z", **more):
    path = TaskPath(dag_id="reports", run_id="run", task_id=name, map_index=index)
    given = {
        "attempt": Attempt(path=path, id=f"{name}-{index}", created_at=created_at, try_number=1),
        "question": APPROVAL,
        "terms": Terms(dag_id="reports", task_id=name),
        "target": "#approvals",
        "group": f"group-{name}" if index >= 0 else None,
        "seen_at": 100,
        "outcome": ended and Outcome(kind="answered", at=ended, answer=Answer(options=("Approve",)), task="done"),
    }
    return Request(**given | more)


def message(id, **more):
    return Message(**{"id": id, "kind": "card", "target": "#approvals"} | more)


def click(id, key="key", user="U1", **more):
    return Click(id=id, key=key, user=user, at=100, place=Place(), **more)


async def save(store, *requests, wake_at=None):
    """Each with the message that heads its thread."""
    async with store.database.transaction() as connection:
        for each in requests:
            await store.requests.save(connection, each, wake_at)
            await store.messages.add(connection, message(each.thread), Urgency.FRESH, 100)


async def change(store, method, *arguments, **named):
    async with store.database.transaction() as connection:
        await method(connection, *arguments, **named)


async def deliver_all(store):
    for owed in await store.messages.queued():
        await change(store, store.messages.settle, await store.messages.get(owed.id), "digest")


async def audited(store, **filters):
    nothing = {"dag_id": None, "person": None, "since": None, "before": None}
    return [entry.record async for entry in store.audit.search(**nothing | filters)]
