"""What can come between a call and its reply: rate limits and staged faults."""

import math
from dataclasses import dataclass


class ReplyDropped(ConnectionResetError):
    """The call took effect, and its reply was lost."""


@dataclass(frozen=True)
class Fault:
    error: str | None = None
    status: int = 200
    retry_after: int = 1
    drop_reply: bool = False


class Buckets:
    """Token buckets on the workspace's clock, which may be a virtual one."""

    def __init__(self) -> None:
        self._levels: dict[tuple[str, ...], tuple[float, float]] = {}

    def take(self, key: tuple[str, ...], now: float, *, per_minute: int, burst: int) -> int:
        """Zero if a token was taken, or else the seconds until there is one."""
        tokens, then = self._levels.get(key, (burst, now))
        tokens = min(burst, tokens + (now - then) * per_minute / 60)
        # A caller that waits exactly as long as it must is not to be refused by a rounding error.
        if (missing := 1 - tokens - 1e-6) > 0:
            return math.ceil(missing * 60 / per_minute)
        self._levels[key] = (tokens - 1, now)
        return 0
