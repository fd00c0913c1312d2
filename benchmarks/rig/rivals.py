"""Starts the contenders on a stage, each with a card for all that waits. Slack's limits are off for that posting."""

import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.rig.stage import Stage
from hitl_slack_demo.airflow_install import release

_CONTENDERS = Path(__file__).parents[1] / "contenders"


async def start_baseline(stage: Stage) -> None:
    state = "awaiting_input" if release(stage.rig.airflow.version) >= (3, 3) else "deferred"
    await _start(stage, "baseline.py", state)


async def start_floor(stage: Stage, view: dict[str, Any], closed: list[dict[str, Any]]) -> None:
    """The floor sends the same form and closed card that the bot sent."""
    cards = [[ask.channel, ask.subject, ask.path, bool(ask.params)] for ask in stage.waiting]
    await _start(stage, "floor.py", json.dumps({"cards": cards, "view": view, "closed": closed}))


async def _start(stage: Stage, script: str, *arguments: str) -> None:
    async def is_ready() -> bool:
        posted = stage.workspace.calls_to("chat.postMessage")
        return bool(stage.sandbox.sockets.connections) and len(posted) == len(stage.waiting)

    stage.workspace.rate_limits = False
    stage.spawn([sys.executable, _CONTENDERS / script, *arguments], stage.environment)
    await stage.eventually(is_ready, f"the cards of {script}", 120)
    stage.workspace.rate_limits = True
