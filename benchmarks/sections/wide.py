"""Each way to run the bot, at a usual size, on seeded random text, with no delay. The first sample, with cold caches,
counts. The hold is off, so that it is no part of answering all.
"""

import csv
import io
import time
from collections.abc import AsyncIterator
from itertools import product

from benchmarks.figures import Figure, require
from benchmarks.rig import groups, timing
from benchmarks.rig.inputs import Ask
from benchmarks.rig.product import Product
from benchmarks.rig.stage import Rig, Stage

USUAL = {"waiting": 200, "options": 1_000, "characters": 15_000, "indexes": 10, "records": 2_000}
SAMPLES = 5


async def measure(rig: Rig, times: int = 1) -> AsyncIterator[Figure]:
    for http, postgres in product((False, True), repeat=2):
        for figure in await _one_way(rig, {name: size * times for name, size in USUAL.items()}, http, postgres):
            yield figure


async def _one_way(rig: Rig, sizes: dict[str, int], http: bool, postgres: bool) -> list[Figure]:
    way = f"{'HTTP' if http else 'Socket'}, {'PostgreSQL' if postgres else 'SQLite'}"

    def figure(measure: str, size: str, samples: list[float], **goal) -> Figure:
        return Figure(f"{measure}, {sizes[size]:,} {size} ({way})", samples, **goal)

    inputs, each = rig.inputs, range(rig.size(SAMPLES))
    [menu] = inputs.old(1, options=[f"{inputs.words(2)} {number}" for number in range(sizes["options"])])
    [long] = inputs.old(1, body=inputs.markdown(sizes["characters"]))
    async with rig.stage([menu, long, *inputs.old(sizes["waiting"] - 2)]) as stage:
        bot = Product(stage, http=http, postgres=postgres, HITL_SLACK_HOLD="0s")
        await bot.start(audited=sizes["records"])
        figures = [
            figure("Home", "waiting", [await _home(stage) for _ in each], under=1),
            figure("`/approvals`", "waiting", [await _inbox(stage) for _ in each], under=1),
            figure("Option search", "options", await _searches(stage, menu)),
            figure("Show all", "characters", [await _show_all(stage, long) for _ in each]),
            figure("`audit` as CSV", "records", [await _audit(bot, sizes["records"])]),
            figure("`doctor`", "waiting", [(await bot.command("doctor"))[0]]),
        ]
        asks = inputs.mapped(sizes["indexes"], team=0)
        await stage.rows.add(asks)
        steps = await groups.approve_all(stage, await groups.whole_parent_of(stage, asks), asks)
    return figures + [figure(f"Approve all: {step}", "indexes", [took]) for step, took in steps.items()]


def _heading(stage: Stage) -> str:
    return f"Waiting for you: {len(stage.waiting):,}\n"


async def _home(stage: Stage) -> float:
    began = time.time()
    home = await stage.approver.open_home(30)
    took = time.time() - began
    require(_heading(stage) in home.text, f"Home does not list everything: {home.text[:100]}")
    return took


async def _inbox(stage: Stage) -> float:
    took = await timing.modal(stage, stage.approver.command("/approvals"), _heading(stage))
    await stage.approver.close_modal()
    return took


async def _show_all(stage: Stage, ask: Ask) -> float:
    took = await timing.modal(stage, stage.approver.click(timing.card_of(stage, ask), "Show all"), ask.subject)
    await stage.approver.close_modal()
    return took


async def _searches(stage: Stage, ask: Ask) -> list[float]:
    await timing.modal(stage, stage.approver.click(timing.card_of(stage, ask), "Respond…"), "Choose one")
    samples = []
    for option in stage.rig.inputs.random.sample(ask.options, stage.rig.size(SAMPLES)):
        typed = option[:4].strip()
        found = await stage.approver.search("Choose one", typed)
        samples.append(stage.workspace.ack_latencies[-1])
        require(option in found or len(found) == 100, f"a search for {typed!r} missed {option!r}")
    await stage.approver.close_modal()
    return samples


async def _audit(bot: Product, records: int) -> float:
    took, printed = await bot.command("audit", "--format", "csv")
    require(len(list(csv.DictReader(io.StringIO(printed)))) == records, "the audit left records out")
    return took
