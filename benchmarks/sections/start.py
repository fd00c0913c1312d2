"""From launching the command until the sandbox has its socket, on SQLite. One earlier start warms up Airflow and the
caches of compiled Python.
"""

import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, require
from benchmarks.rig.product import Product
from benchmarks.rig.stage import Rig, Stage


async def measure(rig: Rig) -> AsyncIterator[Figure]:
    first, again = [], []
    for _ in range(1 + rig.size(4)):
        async with rig.stage() as stage:
            bot = Product(stage)
            first.append(await _connect(stage, bot))
            again.append(await _connect(stage, bot))
    async with rig.stage() as stage:
        helps = [await Product(stage).command("--help") for _ in range(rig.size(10))]
        require(all("Usage:" in printed for _, printed in helps), "--help printed no help")
    yield Figure("Start to connected", again[1:], under=2)
    yield Figure("Start to connected, creating the database", first[1:], under=2)
    yield Figure("`--help`", [took for took, _ in helps], under=0.3)


async def _connect(stage: Stage, bot: Product) -> float:
    sockets, began = stage.sandbox.sockets, time.time()
    bot.spawn()
    await stage.until(lambda: sockets.connections, "the bot to connect")
    took = time.time() - began
    stage.check()
    stage.stop()
    await stage.until(lambda: not sockets.connections, "the socket to close")
    return took
