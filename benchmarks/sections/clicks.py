"""One click at a time, on cards that are past the hold, in Socket Mode on SQLite. The delay is in front of both Slack's
Web API and Airflow; the socket has none. The bot stores a click before it acknowledges, and the others store nothing.
The first click of each kind warms up and is left out.
"""

import time
from collections import defaultdict
from collections.abc import AsyncIterator

from benchmarks.figures import Figure, require
from benchmarks.rig import rivals, timing
from benchmarks.rig.inputs import FORM, Ask
from benchmarks.rig.product import Product
from benchmarks.rig.stage import Rig, Stage

DELAYS = (0, 100)
# Two delays' worth of closed cards must fit in Slack's burst of 50 updates.
SAMPLES = 20

Samples = defaultdict[tuple[str, int], list[float]]


async def measure(rig: Rig) -> AsyncIterator[Figure]:
    asks = rig.inputs.old(1 + len(DELAYS) * rig.size(SAMPLES), team=0)
    [form] = rig.inputs.old(1, params=FORM)
    async with rig.stage([*asks, form]) as stage:
        await Product(stage).start()
        ours = await _forms(stage, form) | await _answers(stage, asks)
        view = stage.workspace.calls_to("views.open")[-1].params["view"]
        closed = stage.workspace.calls_to("chat.update")[-1].params["blocks"]
    async with rig.stage([*asks, form]) as stage:
        await rivals.start_floor(stage, view, closed)
        others = {"floor": await _forms(stage, form) | await _answers(stage, asks)}
    async with rig.stage(asks) as stage:
        await rivals.start_baseline(stage)
        others["baseline"] = await _answers(stage, asks)

    def compared(measure: str, kind: str, delay: int, **more) -> Figure:
        beside = {name: samples[kind, delay] for name, samples in others.items() if (kind, delay) in samples}
        return Figure(f"{measure}, {delay} ms delay", ours[kind, delay], others=beside, **more)

    for delay in DELAYS:
        yield Figure(f"Click to acknowledgement, {delay} ms delay", ours["ack", delay])
    for measure, kind in (("Click to open form", "form"), ("Click to closed card", "closed")):
        for delay in DELAYS:
            yield compared(measure, kind, delay, against=["floor"], ratio_at_most=1.25 if delay else None)
    yield compared("Slack calls to open a form", "calls", DELAYS[-1], unit="calls", at_most=1)
    yield Figure("Click to acknowledgement, Airflow taking 2 s a call", await _slow_airflow(rig), under=0.01)


async def _answers(stage: Stage, asks: list[Ask]) -> Samples:
    samples: Samples = defaultdict(list)
    for number, ask in enumerate(asks):
        delay = DELAYS[max(number - 1, 0) * len(DELAYS) // (len(asks) - 1)]
        card = timing.card_of(stage, ask)
        stage.delay(delay / 1_000)
        await stage.rig.pause(0.08)
        began = time.time()
        outcome = await stage.approver.click(card, "Approve")
        await stage.until(lambda card=card: timing.is_closed(card), "a card to close")
        if number:
            samples["ack", delay].append(outcome.latency)
            samples["closed", delay].append(time.time() - began)
    await stage.require_answers([(ask, "Approve") for ask in asks])
    return samples


async def _forms(stage: Stage, ask: Ask) -> Samples:
    samples: Samples = defaultdict(list)
    card, calls = timing.card_of(stage, ask), stage.workspace.calls
    for number, delay in enumerate([0, *sorted(DELAYS * stage.rig.size(SAMPLES))]):
        stage.delay(delay / 1_000)
        earlier = len(calls)
        took = await timing.modal(stage, stage.approver.click(card, "Approve"), "replicas")
        await stage.rig.pause(0.08)
        require(stage.approver.modal and len(stage.approver.modal.inputs) == len(FORM), "the form did not stay open")
        await stage.approver.close_modal()
        if number:
            samples["form", delay].append(took)
            # Reading history is the bot's slow round over its cards, which no click causes.
            samples["calls", delay].append(sum(call.method != "conversations.history" for call in calls[earlier:]))
    return samples


async def _slow_airflow(rig: Rig) -> list[float]:
    asks, latencies = rig.inputs.old(1 + rig.size(SAMPLES)), []
    async with rig.stage(asks) as stage:
        await Product(stage).start()
        stage.proxy.delay = 2
        for ask in asks:
            await rig.pause(0.1)
            latencies.append((await stage.approver.click(timing.card_of(stage, ask), "Approve")).latency)
        stage.proxy.delay = 0
        await stage.require_answers([(ask, "Approve") for ask in asks])
    return latencies[1:]
