"""Keeps one token fresh for every caller, without a storm of logins."""

import asyncio
import math
import re
from base64 import urlsafe_b64decode
from collections import deque
from collections.abc import Callable
from typing import Any

import structlog

from hitl_slack_bot.sources.airflow.credentials import Credentials, TokenCommand, TokenFile
from hitl_slack_bot.sources.airflow.errors import AirflowError, AirflowMisconfigured, AirflowUnavailable
from hitl_slack_bot.sources.airflow.http import Http, Reply, json_object

log = structlog.get_logger()

_MINUTE = 60.0
# For a command's token that does not say when it expires, such as Google's.
_OPAQUE_TOKEN_LIFE = 300.0
_LOGINS_A_MINUTE = 5
_PAUSE_AFTER_OUTAGE = 2.0
# Longer, because a directory behind Airflow may lock an account that keeps giving a wrong password.
_PAUSE_AFTER_REFUSAL = 30.0
_TOKEN = re.compile(r"[!-~]+")


class Login:
    def __init__(self, credentials: Credentials, http: Http, clock: Callable[[], float]) -> None:
        self._credentials = credentials
        self._http = http
        self._clock = clock
        self._lock = asyncio.Lock()
        self._token = ""
        self._renew_at = -math.inf
        self._logins = deque([-math.inf] * _LOGINS_A_MINUTE, maxlen=_LOGINS_A_MINUTE)
        self._failure: AirflowError | None = None
        self._paused_until = -math.inf

    async def token(self) -> str:
        if self._clock() >= self._renew_at:
            async with self._lock:
                if self._clock() >= self._renew_at:
                    await self._renew_or_keep()
        return self._token

    async def renewed_after(self, reply: Reply, used: str) -> bool:
        """Renews the token if it may have caused this reply. True if there is now a different one to try."""
        # Under Keycloak a dead login looks like any other 403 or 500. A sign-in gateway, like Composer's, redirects.
        suspect = reply.status in (403, 500) and not (reply.plugin_refusal or reply.is_not_assigned)
        if not (reply.rejects_token or suspect or reply.is_redirect):
            return False
        async with self._lock:
            if self._token == used:
                if reply.rejects_token and self._clock() - self._logins[0] >= _MINUTE:
                    await self._renew()
                elif self._clock() - self._logins[-1] >= _MINUTE:
                    await self._renew_or_keep()
        return self._token != used

    def rejected(self) -> AirflowMisconfigured:
        return AirflowMisconfigured(
            f"Airflow rejects the bot's token as expired or invalid: check {self._credentials.setting}, "
            "and that every API server has the same [api_auth] jwt_secret"
        )

    async def _renew_or_keep(self) -> None:
        """The token in hand may still work, so failing to replace it is no reason to stop."""
        try:
            await self._renew()
        except AirflowError as error:
            if not self._token:
                raise
            if self._clock() >= self._renew_at:
                log.warning("Could not renew the Airflow token, so the old one is kept", error=str(error))
                # Every call waits for a renewal, so one that hangs must not be tried again at once.
                self._renew_at = self._clock() + _MINUTE

    async def _renew(self) -> None:
        if self._failure and self._clock() < self._paused_until:
            raise type(self._failure)(str(self._failure))
        try:
            token = (await self._credentials.fetch(self._http)).strip()
            if not _TOKEN.fullmatch(token):
                raise AirflowUnavailable(f"{self._credentials.setting} must give one token and nothing else")
        except AirflowError as error:
            pause = _PAUSE_AFTER_REFUSAL if isinstance(error, AirflowMisconfigured) else _PAUSE_AFTER_OUTAGE
            self._failure, self._paused_until = error, self._clock() + pause
            raise
        self._token, self._failure = token, None
        self._logins.append(self._clock())
        self._renew_at = self._clock() + _useful_life(token, self._credentials)


def claims(token: str) -> dict[str, Any]:
    """A JWT's claims, unverified. Empty for any other token."""
    try:
        _, payload, _ = token.split(".")
        return json_object(urlsafe_b64decode(payload + "==")) or {}
    except ValueError:
        return {}


def _useful_life(token: str, credentials: Credentials) -> float:
    if isinstance(credentials, TokenFile):
        return _MINUTE
    # Measured between the token's own times, so a difference between our clock and Airflow's does not matter.
    match claims(token):
        case {"exp": int(expires) | float(expires), "iat": int(issued) | float(issued)} if expires > issued:
            return 0.9 * (expires - issued)
    return _OPAQUE_TOKEN_LIFE if isinstance(credentials, TokenCommand) else math.inf
