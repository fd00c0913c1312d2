"""What a person does or waits for, timed. Each gives seconds."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from benchmarks.figures import require
from benchmarks.rig.inputs import Ask
from benchmarks.rig.stage import Stage
from hitl_slack_demo.sandbox import Message

T = TypeVar("T")


@dataclass(frozen=True)
class Load:
    """The load on Airflow, per minute."""

    busy_seconds: float
    calls: float


def card_of(stage: Stage, ask: Ask) -> Message:
    card = stage.card(ask)
    require(card, f"there is no card for {ask.subject}")
    assert card
    return card


def is_closed(card: Message) -> bool:
    """A card that shows an answer as being sent has no buttons either."""
    return card.edits > 0 and "Approve" not in card.buttons and "⏳" not in card.text


async def until_closed(stage: Stage, card: Message, cause: Awaitable[object]) -> float:
    """Timed from when `cause` returns."""
    await cause
    began = time.time()
    await stage.until(lambda: is_closed(card), "a card to close")
    return time.time() - began


async def new_card(stage: Stage, team: int) -> float:
    ask = stage.rig.inputs.new(team)
    await stage.rows.add([ask])
    began = time.time()
    card = await stage.until(lambda: stage.card(ask), "a new card")
    took = time.time() - began
    require("Approve" in card.buttons, f"a new card has no buttons: {card.text}")
    return took


async def modal(stage: Stage, cause: Awaitable[object], showing: str) -> float:
    """Timed from when `cause` begins."""
    began, person = time.time(), stage.approver
    await cause
    await stage.until(lambda: person.modal and showing in person.modal.text, f"a modal with {showing!r}")
    return time.time() - began


async def staggered(stage: Stage, sample: Callable[[T], Awaitable[float]], items: Sequence[T]) -> list[float]:
    """Starts about one sample a second, without waiting for the last, so that they cover a polling cycle."""
    async with asyncio.TaskGroup() as group:
        samples = []
        for item in items:
            await stage.rig.pause(1)
            samples.append(group.create_task(sample(item)))
    return [each.result() for each in samples]


async def idle_load(stage: Stage) -> Load:
    """Measured over two of the bot's sweeps."""
    began, writes = time.time(), stage.workspace.calls_to("chat.postMessage", "chat.update")
    await asyncio.sleep(3 if stage.rig.quick else 20)
    ended = time.time()
    calls = [call for call in stage.proxy.calls if call.began >= began]
    require(calls, "nothing watched Airflow")
    require(writes == stage.workspace.calls_to("chat.postMessage", "chat.update"), "cards changed while it was idle")
    minutes = (ended - began) / 60
    return Load(stage.proxy.busy(began, ended) / minutes, len(calls) / minutes)
