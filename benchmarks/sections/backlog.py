"""Many wait, each with its card. Here and in the other sections, the bot's database and cards are prepared through its
own classes, and measuring begins once it has checked them against Airflow. No request has a notifier. Airflow is busy
while it has a call in hand. The baseline rests 2 s between listings. With no scheduler running, a timeout is the task's
row turning to failed.
"""

import asyncio
from collections.abc import AsyncIterator

import httpx

from benchmarks.figures import Figure, require
from benchmarks.rig import rivals, timing
from benchmarks.rig.inputs import Ask
from benchmarks.rig.product import Product
from benchmarks.rig.stage import Rig, Stage

SAMPLES = 12


async def measure(rig: Rig) -> AsyncIterator[Figure]:
    asks = rig.inputs.old(rig.size(2_000))
    async with rig.stage(asks) as stage:
        await Product(stage).start()
        load, new = await _idle_then_new(stage)
        answered, timed_out = await _endings(stage)
    async with rig.stage(asks) as stage:
        await rivals.start_baseline(stage)
        their_load, their_new = await _idle_then_new(stage)

    size = f"{len(asks):,} waiting"

    def compared(measure: str, ours: list[float], theirs: list[float], **more) -> Figure:
        return Figure(f"{measure}, {size}", ours, others={"baseline": theirs}, against=["baseline"], **more)

    yield compared("New request to card", new, their_new, ratio_at_most=0.5, under=3)
    busy = [load.busy_seconds], [their_load.busy_seconds]
    yield compared("Airflow's busy time while idle", *busy, unit="s/min", ratio_at_most=0.25)
    yield compared("Airflow calls while idle", [load.calls], [their_load.calls], unit="a minute")
    yield Figure(f"Answer in Airflow to closed card, {size}", answered, under=10)
    yield Figure(f"Timeout to closed card, {size}", timed_out, under=10)


async def _idle_then_new(stage: Stage) -> tuple[timing.Load, list[float]]:
    load = await timing.idle_load(stage)
    return load, await timing.staggered(
        stage, lambda team: timing.new_card(stage, team), range(stage.rig.size(SAMPLES))
    )


async def _endings(stage: Stage) -> tuple[list[float], list[float]]:
    rig = stage.rig
    ending = rig.inputs.random.sample(stage.waiting, rig.size(SAMPLES) // 2 * 2)
    answered = ending[::2]
    headers = {"Authorization": f"Bearer {await asyncio.to_thread(rig.airflow.token, 'approver')}"}
    async with httpx.AsyncClient(base_url=rig.airflow.url, headers=headers, timeout=60, trust_env=False) as ui:

        async def answer(ask: Ask) -> None:
            (await ui.patch(ask.path, json={"chosen_options": ["Approve"], "params_input": {}})).raise_for_status()

        async def end(ask: Ask) -> float:
            cause, outcome = (answer, "Approved") if ask in answered else (stage.rows.time_out, "timed out")
            card = timing.card_of(stage, ask)
            took = await timing.until_closed(stage, card, cause(ask))
            require(outcome in card.text, f"a card closed with the wrong outcome: {card.text}")
            return took

        samples = await timing.staggered(stage, end, ending)
    return samples[::2], samples[1::2]
