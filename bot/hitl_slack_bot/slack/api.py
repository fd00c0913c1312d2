"""Calls to Slack's Web API: paced, retried only when the caller asks, and with failures sorted by meaning."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from itertools import count
from typing import Any

import aiohttp
import stamina
from aiolimiter import AsyncLimiter
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.runtime.proxies import proxy_for

TIMEOUT = 10

_PER_MINUTE = {
    "chat.update": 50,
    "chat.delete": 50,
    "chat.postEphemeral": 100,
    "conversations.history": 50,
    "conversations.replies": 50,
    "conversations.open": 50,
    "usergroups.list": 20,
    "users.conversations": 20,
    "users.info": 100,
    "users.lookupByEmail": 50,
    "views.publish": 100,
    "views.update": 100,
}
# New cards leave this share of a limit unused, so that closing one never has to wait for it.
_RESERVE = 0.1
# A call with `Urgency.SPARE` waits until this share of a limit is free.
_FREE_FOR_SPARE = 0.9
# Slack documents that a call which fails with one of these may still have taken effect.
_UNSURE = {"internal_error", "fatal_error", "request_timeout", "service_unavailable"}
_BAD_TOKEN = {"invalid_auth", "token_revoked", "token_expired", "account_inactive"}


class SlackError(Outage):
    pass


class SlackRefused(SlackError):
    """Slack said no, and did nothing."""

    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code


class SlackBusy(SlackError):
    """A rate limit. Nothing was done, and the next call waits out `Retry-After`."""


class SlackUnsure(SlackError):
    """The call may or may not have taken effect."""


class _RateLimit:
    """One of Slack's rate limits. The most urgent waiter goes first."""

    def __init__(self, calls: float, seconds: float) -> None:
        self._limit = AsyncLimiter(calls, seconds)
        self._routine = AsyncLimiter(calls * (1 - _RESERVE), seconds) if calls * _RESERVE >= 1 else None
        self._waiters: list[tuple[Urgency, int, asyncio.Future[None]]] = []
        self._arrivals = count()
        self._admitting: asyncio.Task[None] | None = None
        self.closed_until = 0.0

    async def enter(self, urgency: Urgency) -> None:
        loop = asyncio.get_running_loop()
        while urgency is Urgency.SPARE and not self._is_idle():  # noqa: ASYNC110 - capacity returns with no event
            await asyncio.sleep(self._limit.time_period / self._limit.max_rate)
        if self._routine and urgency > Urgency.CLOSING:
            await self._routine.acquire()
        if not self._waiters and loop.time() >= self.closed_until and self._limit.has_capacity():
            await self._limit.acquire()
            return
        admitted = loop.create_future()
        heapq.heappush(self._waiters, (urgency, next(self._arrivals), admitted))
        if self._admitting is None or self._admitting.done():
            self._admitting = loop.create_task(self._admit())
        await admitted

    def _is_idle(self) -> bool:
        limits = filter(None, (self._limit, self._routine))
        return not self._waiters and all(each.has_capacity(each.max_rate * _FREE_FOR_SPARE) for each in limits)

    async def _admit(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiters:
            await self._limit.acquire()
            while (wait := self.closed_until - loop.time()) > 0:  # noqa: ASYNC110 - a later 429 moves the time
                await asyncio.sleep(wait)
            while self._waiters:
                if not (admitted := heapq.heappop(self._waiters)[2]).cancelled():
                    admitted.set_result(None)
                    break


class SlackApi:
    def __init__(self, client: AsyncWebClient, *, speed: float = 1, token: Callable[[], str] | None = None) -> None:
        """`speed` multiplies the rate limits, for a sandbox that has none. `token` is asked before each call."""
        self.client = client
        self._token = token
        self._has_succeeded = False
        self._limits: dict[str, _RateLimit] = {
            method: _RateLimit(calls * speed, 60) for method, calls in _PER_MINUTE.items()
        }
        self._channel_limits: dict[str, _RateLimit] = defaultdict(lambda: _RateLimit(1, 1 / speed))

    @classmethod
    def connect(cls, token: Callable[[], str], url: str, session: aiohttp.ClientSession) -> "SlackApi":
        # The SDK's default retry posts twice after a dropped connection.
        client = AsyncWebClient(token(), base_url=url, session=session, timeout=TIMEOUT, retry_handlers=[])
        # Set afterwards: given no proxy, the SDK takes one from the environment and ignores NO_PROXY.
        client.proxy = proxy_for(url)
        return cls(client, token=token)

    def _limit_for(self, method: str, channel: str | None) -> _RateLimit | None:
        return self._channel_limits[channel or ""] if method == "chat.postMessage" else self._limits.get(method)

    async def wait_for_rate_limit(self, method: str, urgency: Urgency, channel: str | None = None) -> None:
        if limit := self._limit_for(method, channel):
            await limit.enter(urgency)

    async def call(self, method: str, urgency: Urgency = Urgency.DECISION, **params: Any) -> dict[str, Any]:
        await self.wait_for_rate_limit(method, urgency, params.get("channel"))
        return await self.send(method, **params)

    @stamina.retry(on=(SlackBusy, SlackUnsure), attempts=6, timeout=None, wait_initial=0.5)
    async def call_with_retries(self, method: str, **params: Any) -> dict[str, Any]:
        """For a call that the outbox does not retry, and that does no harm if it takes effect twice."""
        return await self.call(method, **params)

    async def send(self, method: str, **params: Any) -> dict[str, Any]:
        """Calls at once. The caller must have awaited `wait_for_rate_limit`."""
        given = {name: value for name, value in params.items() if value is not None}
        body: dict[str, Any] = {"json" if method.startswith(("chat.", "views.")) else "params": given}
        if self._token:
            self.client.token = self._token()
        try:
            data = (await self.client.api_call(method, **body)).data
        except SlackApiError as error:
            raise self._classify(method, params.get("channel"), error) from None
        except (aiohttp.ClientError, OSError) as error:
            raise SlackUnsure(
                f"Slack did not answer {method} at {self.client.base_url}: {type(error).__name__}"
            ) from None
        assert isinstance(data, dict)
        self._has_succeeded = True
        return data

    async def pages(self, method: str, urgency: Urgency, **params: Any) -> AsyncIterator[dict[str, Any]]:
        cursor = None
        while True:
            yield (page := await self.call(method, urgency, cursor=cursor, **params))
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return

    def _classify(self, method: str, channel: str | None, error: SlackApiError) -> SlackError:
        response = error.response
        # When the reply is not JSON the SDK hands over aiohttp's response instead of its own.
        status = getattr(response, "status_code", None) or response.status
        if status == 429:
            wait = float(response.headers.get("Retry-After", 30))
            if limit := self._limit_for(method, channel):
                limit.closed_until = max(limit.closed_until, asyncio.get_running_loop().time() + wait)
            return SlackBusy(f"Slack asks to wait {wait:g} s before {method}")
        data = getattr(response, "data", None)
        code = data.get("error") if isinstance(data, dict) else None
        if status >= 500 or code is None or code in _UNSURE:
            return SlackUnsure(f"Slack failed on {method}: {code or status}")
        if code in _BAD_TOKEN and self._has_succeeded:
            # An outage until the new token arrives. As a refusal, it would be blamed on the channel or the message.
            return SlackError(f"Slack no longer takes the token ({code}): replace its file, or restart with a new one")
        return SlackRefused(method, code)
