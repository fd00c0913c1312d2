"""The idle bot with few and with very many waiting. Memory is resident, sampled from the start until the end of the
idle time. Calls count as nearly flat at up to 1.25 times as many.
"""

import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure
from benchmarks.rig import timing
from benchmarks.rig.product import Product
from benchmarks.rig.stage import Rig

FEW = 20


async def measure(rig: Rig) -> AsyncIterator[Figure]:
    few = f"{FEW} waiting"
    async with rig.stage(rig.inputs.old(FEW)) as stage:
        bot = await Product(stage).start()
        light = await timing.idle_load(stage)
        memory = max(bot.memory, bot.peak_memory)
        new = await timing.staggered(stage, lambda team: timing.new_card(stage, team), range(rig.size(8)))
    yield Figure(f"Memory, {few}", [memory], "MB", under=100)
    yield Figure(f"New request to card, {few}", new, each_under=3)

    async with rig.stage(rig.inputs.old(FEW)) as stage:
        (bot := Product(stage)).spawn()
        await stage.until(lambda: len(stage.workspace.calls_to("chat.postMessage")) == FEW, "the first cards")
        memory = bot.memory
    yield Figure(f"Memory after creating the database and posting, {few}", [memory], "MB", under=100)

    asks = rig.inputs.old(rig.size(20_000))
    many = f"{len(asks):,} waiting"
    async with rig.stage(asks) as stage:
        bot = await Product(stage).start()
        settling = time.time() - stage.proxy.calls[0].began
        heavy = await timing.idle_load(stage)
        memory = max(bot.memory, bot.peak_memory)
    yield Figure(f"Memory, {many}", [memory], "MB", under=200)
    yield Figure(
        f"Airflow calls while idle, {many}", [heavy.calls], "a minute", {few: [light.calls]}, [few], ratio_at_most=1.25
    )
    busy = {few: [light.busy_seconds]}
    yield Figure(f"Airflow's busy time while idle, {many}", [heavy.busy_seconds], "s/min", busy, [few])
    yield Figure(f"Settled after a restart, {many}", [settling])
