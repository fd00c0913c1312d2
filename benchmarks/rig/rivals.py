"""Starts the contenders on a stage, each with a card for all that waits. Slack's limits are off for that posting."""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.rig.environments import install
from benchmarks.rig.stage import Stage
from hitl_slack_demo.airflow_install import release

# Pinned, because this is the release whose source was read to see what it contacts.
PEER = "call-a-human-mcp==0.1.0"

_CONTENDERS = Path(__file__).parents[1] / "contenders"


async def start_baseline(stage: Stage) -> None:
    state = "awaiting_input" if release(stage.rig.airflow.version) >= (3, 3) else "deferred"
    await _start(stage, sys.executable, "baseline.py", state)


async def start_floor(stage: Stage, view: dict[str, Any], closed: list[dict[str, Any]]) -> None:
    """The floor sends the same form and closed card that the bot sent."""
    cards = [[ask.channel, ask.subject, ask.path, bool(ask.params)] for ask in stage.waiting]
    await _start(stage, sys.executable, "floor.py", json.dumps({"cards": cards, "view": view, "closed": closed}))


async def start_peer(stage: Stage) -> None:
    python = await asyncio.to_thread(install, "peer", PEER) / "python"
    [channel] = {stage.workspace.channel(ask.channel).id for ask in stage.waiting}
    await _start(stage, python, "peer.py", channel, *(ask.subject for ask in stage.waiting))


async def _start(stage: Stage, python: str | Path, script: str, *arguments: str) -> None:
    async def is_ready() -> bool:
        posted = stage.workspace.calls_to("chat.postMessage")
        return bool(stage.sandbox.sockets.connections) and len(posted) == len(stage.waiting)

    stage.workspace.rate_limits = False
    stage.spawn([python, _CONTENDERS / script, *arguments], stage.environment)
    await stage.eventually(is_ready, f"the cards of {script}", 120)
    stage.workspace.rate_limits = True
