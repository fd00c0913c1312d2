"""Loaded into the soaked bot: lifts its pacing, and on SIGUSR1 logs what it holds."""

import asyncio
import gc
import json
import signal

from hitl_slack_bot.slack.api import SlackApi

SlackApi.__init__.__kwdefaults__["speed"] = 10_000


def report(*_):
    gc.collect()
    print(
        json.dumps({"event": "holds", "tasks": len(asyncio.all_tasks()), "objects": len(gc.get_objects())}), flush=True
    )


signal.signal(signal.SIGUSR1, report)
