"""Requests with no notifier begin to wait at one moment. The rate is from then to the last card, so it includes finding
them. Slack allows one post a second in each channel.
"""

import time
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, require
from benchmarks.rig.product import Product
from benchmarks.rig.stage import Rig

CHANNELS = 10


async def measure(rig: Rig) -> AsyncIterator[Figure]:
    async with rig.stage() as stage:
        await Product(stage).start()
        asks = [rig.inputs.new(number % CHANNELS) for number in range(rig.size(500))]
        channels = [stage.workspace.channel(ask.channel) for ask in asks[:CHANNELS]]
        await stage.rows.add(asks)
        began = time.time()
        await stage.until(lambda: sum(len(each.by_ts) for each in channels) >= len(asks), "every card", 300)
        rate = len(asks) / (time.time() - began)
        require(all(stage.card(ask) for ask in asks), "a request has no card, and another has two")
        limited = sum(call.error == "ratelimited" for call in stage.workspace.calls)
    yield Figure(
        f"{len(asks)} new requests over {CHANNELS} channels",
        [rate],
        "cards/s",
        others={"Slack's limit": [CHANNELS]},
        against=["Slack's limit"],
        ratio_at_least=0.9,
        note=f"{limited} calls were rate-limited",
    )
