"""Waves of requests through a real bot process, over real sockets. SOAK_REQUESTS makes a longer run."""

import asyncio
import os
import signal
from pathlib import Path

import psutil
import pytest

from hitl_slack_demo.sandbox import Sandbox
from hitl_slack_demo.sandbox.default import APPROVER
from tests.end_to_end.relay import Relay
from tests.support.bot_process import BotProcess
from tests.support.fake_airflow import HOST, FakeAirflow

WAVE = 100
WAVES = int(os.environ.get("SOAK_REQUESTS", 400)) // WAVE
ROUTES = '[[route]]\nchannel = "#approvals"\napprovers = ["@release-managers"]'


async def wave(airflow, sandbox):
    """Half are answered in Slack, and the rest end in Airflow."""
    tasks = [airflow.ask(subject=str(number), body="Some **details**") for number in range(WAVE)]
    await sandbox.until(lambda: len(sandbox.messages("#approvals")) == WAVE, 120)
    cards = sorted(sandbox.messages("#approvals"), key=lambda card: int(card.fallback))
    for card in cards[::2]:
        await sandbox.person(APPROVER).click(card, "Approve")
    for task in tasks[1::4]:
        task.answer_in_ui()
    for task in tasks[3::4]:
        task.fail()
    await sandbox.until(lambda: all(card.fallback.startswith(("Approved", "Closed")) for card in cards), 120)
    assert [len(task.patches) for task in tasks] == [1, 0] * (WAVE // 2)
    airflow.tasks.clear()
    sandbox.workspace.channel("#approvals").by_ts.clear()
    sandbox.workspace.calls.clear()


async def at_rest(bot, airflow):
    """Once it has stopped following answered tasks, and has let go of its idle connections."""
    process, quiet_since = psutil.Process(bot.pid), airflow.counts["get_hitl_details"]
    reads = None
    while airflow.counts["get_hitl_details"] < quiet_since + 6:
        if reads != (reads := airflow.counts["get_hitl_detail"]):
            quiet_since = airflow.counts["get_hitl_details"]
        await asyncio.sleep(0.1)
    reports = len(bot.logs("holds"))
    process.send_signal(signal.SIGUSR1)
    while len(holds := bot.logs("holds")) == reports:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    to_airflow = [
        each
        for each in process.net_connections()
        if each.raddr and bot.environment["AIRFLOW_HOST"].endswith(f":{each.raddr.port}")
    ]
    return holds[-1] | {
        "megabytes": process.memory_info().rss / 2**20,
        "files": process.num_fds(),
        "to_airflow": len(to_airflow),
    }


@pytest.mark.timeout(600 + 20 * WAVES)
async def test_a_soak_leaks_no_memory_task_or_connection(tmp_path):
    airflow = FakeAirflow("3.4.1")
    airflow.add_user("answerbot")
    async with (
        Sandbox() as sandbox,
        Relay(HOST, airflow.transport) as relay,
        BotProcess(tmp_path, sandbox, relay.url, ROUTES, PYTHONPATH=Path(__file__).parent) as bot,
    ):
        warm_up = max(WAVES // 5, 1)
        for _ in range(warm_up):
            await wave(airflow, sandbox)
        early = await at_rest(bot, airflow)
        for _ in range(WAVES - warm_up):
            await wave(airflow, sandbox)
        late = await at_rest(bot, airflow)
        print(f"after {warm_up * WAVE}: {early}\nafter {WAVES * WAVE}: {late}")
        assert [line for line in bot.logs() if line.get("level") in ("warning", "error")] == []

    # The margins cover work that a loop has in hand, and caches of a fixed size.
    assert late["tasks"] <= early["tasks"] + 10
    assert late["objects"] <= early["objects"] + 3_000
    assert late["to_airflow"] <= 4
    assert late["files"] <= early["files"] + 40
    assert late["megabytes"] <= early["megabytes"] + 8
