"""Run by Airflow's Python. Its last line is JSON: the seconds that our package adds."""

import asyncio
import json
import multiprocessing
import time
from importlib import import_module
from typing import Any

SAMPLES = 20
CALLS = 2_000
# About as many headers as a browser behind a proxy sends.
SCOPE = {
    "type": "http",
    "method": "GET",
    "path": "/api/v2/dags",
    "headers": [(f"header-{number}".encode(), b"value") for number in range(20)],
}


def parsing() -> float:
    began = time.perf_counter()
    import_module("hitl_slack.plugin")
    import_module("hitl_slack").SlackHITLNotifier(channel="#approvals", approvers=["@release-managers"])
    return time.perf_counter() - began


async def through_middleware() -> list[float]:
    reached = 0

    async def app(*_: object) -> None:
        nonlocal reached
        reached += 1

    async def one_call(to: Any) -> float:
        began = time.perf_counter()
        for _ in range(CALLS):
            await to(SCOPE, None, None)
        return (time.perf_counter() - began) / CALLS

    wrapped = import_module("hitl_slack.plugin").middleware(app)
    added = [await one_call(wrapped) - await one_call(app) for _ in range(SAMPLES)]
    assert reached == 2 * CALLS * SAMPLES
    return added


if __name__ == "__main__":
    for needed_anyway in ("airflow.plugins_manager", "airflow.providers.standard.operators.hitl"):
        import_module(needed_anyway)
    import_module("airflow.sdk").DAG("empty")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as forks:
        # The first run may have to compile the modules.
        parsed = [forks.apply(parsing) for _ in range(1 + SAMPLES)][1:]
    print(json.dumps({"parsing": parsed, "request": asyncio.run(through_middleware())}))
