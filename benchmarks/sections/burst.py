"""Clicks on different cards, all sent at once and timed from that moment. Airflow must then hold each answer, from one
PATCH each. The cards' closing is not awaited: Slack allows 50 updates a minute.
"""

import asyncio
import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure
from benchmarks.rig import timing
from benchmarks.rig.product import Product
from benchmarks.rig.stage import Rig, Stage
from hitl_slack_demo.sandbox import Message


async def measure(rig: Rig) -> AsyncIterator[Figure]:
    asks = rig.inputs.old(rig.size(200))
    chosen = [(ask, rig.inputs.random.choice(ask.options)) for ask in asks]
    async with rig.stage(asks) as stage:
        await Product(stage).start()
        clicks = [(timing.card_of(stage, ask), option) for ask, option in chosen]
        began = time.time()
        acknowledged = await asyncio.gather(*(_click(stage, *click) for click in clicks))
        answered = await stage.require_answers(chosen) - began
    what = f"{len(asks)} clicks at once"
    yield Figure(f"{what}: acknowledged", [at - began for at in acknowledged], each_under=1)
    yield Figure(f"{what}: all in Airflow", [answered], note="none lost")


async def _click(stage: Stage, card: Message, option: str) -> float:
    await stage.approver.click(card, option)
    return time.time()
