"""Follows an ended request until its task ends too, so that its card can be corrected."""

from dataclasses import dataclass

from hitl_slack_bot.runtime.queues import Lanes, shard
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.store.requests import Requests
from hitl_slack_bot.tracking.tracker import Tracker

_LANES = 2


@dataclass
class FollowUp:
    requests: Requests
    tracker: Tracker
    workers: Workers
    now: Clock

    def __post_init__(self) -> None:
        self._lanes = Lanes(self.workers, "timer", lambda key, _: self.tracker.look(key))

    async def collect(self) -> None:
        for key in await self.requests.due(self.now(), ended=True):
            if key not in self._lanes:
                self._lanes.put(shard(key, _LANES), key)
