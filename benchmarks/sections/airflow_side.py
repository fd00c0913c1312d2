"""In Airflow's own environment. Parsing is importing the notifier and the plugin and making one notifier, in a fresh
fork that has imported what the DAG needs anyway. The middleware's cost is below the noise of a request, so it is timed
around an empty app, less that app alone, and set against Airflow's cheapest request, `/api/v2/version`.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from statistics import median

import aiohttp

from benchmarks.figures import Figure
from benchmarks.rig.airflow import IN_AIRFLOW
from benchmarks.rig.stage import Rig


async def measure(rig: Rig) -> AsyncIterator[Figure]:
    printed = await asyncio.to_thread(rig.airflow.run_python, str(IN_AIRFLOW / "overhead.py"))
    added = json.loads(printed.splitlines()[-1])
    requests = []
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for _ in range(rig.size(200)):
            began = time.perf_counter()
            async with session.get(f"{rig.airflow.url}/api/v2/version") as reply:
                await reply.read()
            requests.append(time.perf_counter() - began)
    request = median(requests)
    yield Figure("Added to parsing a DAG", added["parsing"], under=0.02)
    yield Figure(
        "Added to an API request that is not ours",
        [100 * seconds / request for seconds in added["request"]],
        "%",
        under=1,
        note=f"{median(added['request']) * 1e6:.1f} µs of {request * 1e3:.1f} ms",
    )
