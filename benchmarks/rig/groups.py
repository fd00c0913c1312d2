"""A mapped task's parent message, and answering all its indexes."""

import time
from collections.abc import Sequence

from benchmarks.rig import timing
from benchmarks.rig.inputs import Ask
from benchmarks.rig.stage import Stage
from hitl_slack_demo.sandbox import Message


async def parent_of(stage: Stage, asks: Sequence[Ask], *, counting: str = "") -> Message:
    """The parent message, once it offers to answer all."""

    def newest() -> Message | None:
        for message in stage.sandbox.messages(asks[0].channel)[-1:]:
            if "Approve all" in message.buttons and counting in message.fallback:
                return message
        return None

    return await stage.until(newest, "the parent message", 300)


async def whole_parent_of(stage: Stage, asks: Sequence[Ask]) -> Message:
    return await parent_of(stage, asks, counting=f": {len(asks):,} requests")


async def approve_all(stage: Stage, parent: Message, asks: Sequence[Ask]) -> dict[str, float]:
    offered = await timing.modal(stage, stage.approver.click(parent, "Approve all"), f"to {len(asks):,} requests?")
    began = time.time()
    acknowledged = (await stage.approver.submit()).latency
    answered = await stage.require_answers([(ask, "Approve") for ask in asks])
    return {"confirmation opens": offered, "acknowledged": acknowledged, "all in Airflow": answered - began}
