"""All the indexes of a mapped task begin to wait at one moment. Other requests arrive while the bot takes them up.
"Within seconds" is read as under 5 s.
"""

import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure
from benchmarks.rig import groups, timing
from benchmarks.rig.product import Product
from benchmarks.rig.stage import Rig


async def measure(rig: Rig) -> AsyncIterator[Figure]:
    async with rig.stage() as stage:
        await Product(stage).start()
        asks = rig.inputs.mapped(rig.size(1_000), team=0)
        await stage.rows.add(asks)
        began = time.time()
        await groups.parent_of(stage, asks)
        usable = time.time() - began
        others = await timing.staggered(stage, lambda team: timing.new_card(stage, team), range(1, 1 + rig.size(8)))
        parent = await groups.whole_parent_of(stage, asks)
        whole = time.time() - began
        steps = await groups.approve_all(stage, parent, asks)
    what = f"{len(asks):,} indexes"
    yield Figure(f"{what}: the parent has buttons", [usable], under=5)
    yield Figure(f"{what}: the parent counts them all", [whole])
    yield Figure(f"{what}: another request to its card meanwhile", others, each_under=3)
    for step, took in steps.items():
        yield Figure(f"{what}, Approve all: {step}", [took])
