"""A million records over two years, by 200 people, on each database. Every request has a vote, an answer and a body of
its own. The commands are timed from launch to exit. Pruning then takes the oldest tenth, and a hundredth as many
requests, with mapped tasks of 1,000 among them, while a click is stored and taken up every 10 ms. Needs no Airflow.
"""

import asyncio
import json
import os
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from random import Random

import psutil

from benchmarks.figures import Figure, require
from benchmarks.rig.environments import bot_command
from benchmarks.rig.stage import Rig
from hitl_slack_bot.core.audit import audit_record
from hitl_slack_bot.core.chain import digest
from hitl_slack_bot.core.click import Click, Place
from hitl_slack_bot.core.evidence import rules_text
from hitl_slack_bot.core.message import Message, Urgency
from hitl_slack_bot.core.question import Answer, Question
from hitl_slack_bot.core.request import Outcome, Request, Terms, group_of
from hitl_slack_bot.core.routes import Route, Routing, route_label
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.core.snapshot import Attempt, TaskPath
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.store.audit import Addition
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.store import Store

_START = datetime(2025, 1, 1, tzinfo=UTC).timestamp()
_LENGTH = 730 * 86_400
_MONTH = [datetime(2026, month, 1, tzinfo=UTC).timestamp() for month in (3, 4)]
_PERSON = "person-7@example.com"
_ROUTE = Route(dags=("pay_*",), channel="#finance", approvers=("@finance",), approvals=2)
_APPROVE = Answer(options=("Approve",))
_AT_ONCE = 2_000


async def measure(rig: Rig) -> AsyncIterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="hitl-slack-benchmark-") as folder:
        for name, url in (("SQLite", f"sqlite:///{folder}/bot.db"), ("PostgreSQL", rig.postgres.new_database())):
            store = Store(Database.at(url))
            try:
                await store.database.migrate()
                async for figure in _on_one_database(store, url, name, rig.size(1_000_000), Random(rig.seed)):
                    yield figure
            finally:
                await store.database.close()


async def _on_one_database(store: Store, url: str, name: str, size: int, random: Random) -> AsyncIterator[Figure]:
    theirs = await _fill(store, range(size // 10), size, random)
    _, small_memory, _ = await _audit(url, "--verify")
    theirs += await _fill(store, range(size // 10, size), size, random)

    took, memory, printed = await _audit(url, "--verify")
    require(f"whole: {size:,} records" in printed, f"--verify said: {printed}")
    yield Figure(f"`--verify`, {name}", [took], at_most=size / 50_000, note=f"{size / took:,.0f} records a second")
    tenth = {"a tenth of the records": [small_memory]}
    yield Figure(f"Its memory, {name}", [memory], "MB", tenth, list(tenth), ratio_at_most=1.1)

    month = ("--format=json", f"--person={_PERSON}", "--since=2026-03", "--until=2026-03")
    runs = [await _audit(url, *month) for _ in range(5)]
    require(all(len(json.loads(printed)) == theirs for *_, printed in runs), "the month's records are not all there")
    empty = {"a month with no records": [(await _audit(url, "--since=2020-01", "--until=2020-01"))[0] for _ in runs]}
    yield Figure(
        f"One person's month, {name}", [run[0] for run in runs], others=empty, under=1, note=f"{theirs} records"
    )

    waits, idle = await _prune(store, size, random)
    require(
        f"whole: {size - size // 10:,} records" in (await _audit(url, "--verify"))[2], "pruning took the wrong ones"
    )
    beside, longest = {"not pruning": idle}, f"the longest {max(waits) * 1_000:.0f} ms"
    yield Figure(f"A click during pruning, {name}", waits, others=beside, each_under=0.05, note=longest)


def _request(number: int, at: float, random: Random, index: int = -1) -> Request:
    path = TaskPath(dag_id=f"pay_{number % 50}", run_id=f"manual__{number}", task_id="approve", map_index=index)
    created_at = datetime.fromtimestamp(at - random.expovariate(1 / 3_600), UTC).isoformat()
    attempt = Attempt(path=path, id=random.randbytes(18).hex(), created_at=created_at, try_number=1)
    body = random.randbytes(250).hex(" ", 4)
    return Request(
        attempt=attempt,
        question=Question(subject=f"Pay invoice {number}?", body=body, options=("Approve", "Reject")),
        terms=Terms(dag_id=path.dag_id, task_id=path.task_id),
        target="#finance",
        group=group_of(attempt, "#finance"),
        seen_at=at,
        outcome=Outcome(kind="answered", at=at, answer=_APPROVE, task="done"),
    )


async def _fill(store: Store, numbers: range, size: int, random: Random) -> int:
    """Gives how many of the records are the person's in the month."""
    theirs = 0
    for first in numbers[::_AT_ONCE]:
        additions = []
        for number in range(first, min(first + _AT_ONCE, numbers.stop), 2):
            request = _request(number, at := _START + _LENGTH * number / size, random)
            shown = request.question.model_dump_json()
            rules = rules_text(request, rules_for(request.terms, Routing((_ROUTE,))))
            evidence = {"request": request.key, "deployment": "prod", "route": route_label(_ROUTE)}
            evidence |= {
                "shown": digest(shown),
                "rules": digest(rules),
                "asked_at": request.attempt.created.timestamp(),
            }
            evidence["card"] = f"https://slack.com/archives/C0FINANCE/p{at * 1e6:.0f}"
            for result, person in zip(("voted", "answered"), random.sample(range(200), 2), strict=True):
                who = {"slack_user": f"U{person:08}", "email": f"person-{person}@example.com"}
                additions.append(
                    Addition(audit_record(request, result, at, _APPROVE, **who).but(**evidence), [shown, rules])
                )
                theirs += who["email"] == _PERSON and _MONTH[0] <= at < _MONTH[1]
        async with store.database.transaction() as connection:
            await store.audit.extend(connection, additions)
    return theirs


async def _prune(store: Store, size: int, random: Random) -> tuple[list[float], list[float]]:
    """How long each click took during pruning, and before it."""
    old = [_request(number, _START + number, random) for number in range(size // 200)]
    old += [_request(-1 - number // 1_000, _START, random, number % 1_000) for number in range(size // 200)]
    async with store.database.transaction() as connection:
        for request in old:
            await store.requests.save(connection, request, None)
            for message_id in {request.thread, request.card} - {None}:
                card = Message(id=message_id, kind="card", target=request.target, parent=request.group)
                await store.messages.add(connection, card, Urgency.BACKLOG, _START)
    await store.lease.take("leader", await store.lease.heartbeat())
    leader = Transactions(store, "leader", time.time)

    async def click() -> float:
        """The longer of its two waits: to be stored, and for the leader's transaction that settles it."""
        await asyncio.sleep(0.01)
        one, began = Click(id="click", key="key", user="U1", at=time.time(), place=Place()), time.perf_counter()
        await store.clicks.add([one])
        stored = time.perf_counter()
        async with leader.connect() as connection:
            await store.clicks.remove(connection, one)
        return max(stored - began, time.perf_counter() - stored)

    idle, waits = [await click() for _ in range(200)], []
    before = _START + _LENGTH / 10 - 1
    pruning = asyncio.create_task(store.prune(before, before, leader.connect))
    while not pruning.done():
        waits.append(await click())
    await pruning
    require(not await store.requests.get_all([request.key for request in old[::10]]), "old requests were not pruned")
    return waits, idle


async def _audit(url: str, *arguments: str) -> tuple[float, float, str]:
    """How long the command took, its peak memory in MB, and what it printed."""
    command, environment = (bot_command(), "audit"), {"HITL_SLACK_DATABASE_URL": url}
    began, peak = time.perf_counter(), 0
    child = await asyncio.create_subprocess_exec(
        *command, *arguments, env=os.environ | environment, stdout=asyncio.subprocess.PIPE
    )
    process, output = psutil.Process(child.pid), asyncio.create_task(child.communicate())
    while not (await asyncio.wait([output], timeout=0.05))[0]:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
    require(child.returncode == 0, f"hitl-slack audit {arguments[0]} failed")
    return time.perf_counter() - began, peak / 1e6, output.result()[0].decode()
