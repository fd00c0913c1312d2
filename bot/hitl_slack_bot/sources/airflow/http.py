"""One HTTP exchange with Airflow, and telling Airflow's replies from a proxy's."""

import asyncio
import json
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from typing import Any

import httpx

from hitl_slack.protocol import DECISION_HEADER, PLUGIN_HEADER
from hitl_slack_bot.runtime.proxies import proxy_for
from hitl_slack_bot.sources.airflow.errors import AirflowMisconfigured, AirflowUnavailable

DEADLINE = 10.0
CONCURRENT_READS = 32

_NAMES_WHAT_IS_MISSING = re.compile(r"\b(task|dag|dagrun|xcom|human-in-the-loop)\b", re.IGNORECASE)


class ReplyLost(AirflowUnavailable):
    """The request may have reached Airflow."""


@dataclass(frozen=True, repr=False)
class Reply:
    status: int
    body: dict[str, Any] | None
    """None unless the body is a JSON object."""
    from_plugin: bool
    decision_stored: bool = False

    @property
    def detail(self) -> Any:
        """Where Airflow explains an error. It can quote a form's values, so it is never shown."""
        return (self.body or {}).get("detail")

    @property
    def is_missing(self) -> bool:
        """Whether Airflow says that the thing is gone. A 404 for an unknown path, or a proxy's, does not count."""
        return self.status == 404 and isinstance(self.detail, str) and bool(_NAMES_WHAT_IS_MISSING.search(self.detail))

    @property
    def suggests_another_version(self) -> bool:
        return self.body is not None and self.status in (404, 405, 422) and not self.is_missing

    @property
    def plugin_refusal(self) -> str | None:
        return self.detail.get("hitl_slack") if self.from_plugin and isinstance(self.detail, dict) else None

    @property
    def rejects_token(self) -> bool:
        return self.status == 401 or (self.status == 403 and self.detail == "Invalid JWT token")

    @property
    def is_redirect(self) -> bool:
        return 300 <= self.status < 400

    @property
    def is_not_assigned(self) -> bool:
        return self.status == 403 and "is not a respondent" in str(self.detail)

    def unavailable(self, doing: str) -> AirflowUnavailable:
        if self.status >= 500 or self.status == 429:
            cure = "check that its API server is up and not overloaded"
        elif self.is_redirect:
            cure = "that is a redirect, so set AIRFLOW_HOST to the final address; if to a sign-in page, check the token"
        else:
            cure = "that is not the reply expected of its API, so check AIRFLOW_HOST and any proxy before it"
        return AirflowUnavailable(f"Airflow gave HTTP {self.status} when asked to {doing}: {cure}")


class Http:
    def __init__(self, host: str, ca_file: Path | str | None, transport: httpx.AsyncBaseTransport | None) -> None:
        self.host = host.rstrip("/")
        self._proxy = proxy_for(host)
        transport = transport or httpx.AsyncHTTPTransport(
            verify=_trusting(ca_file) if ca_file else True,
            proxy=self._proxy,
            # Reads leave half the connections for answers. Idle ones close before the API server's 5 s limit.
            limits=httpx.Limits(max_connections=2 * CONCURRENT_READS, keepalive_expiry=4),
        )
        self._http = httpx.AsyncClient(
            transport=transport,
            timeout=httpx.Timeout(None, connect=3, pool=3),
            # Airflow takes a login cookie in place of a token, which would turn a person's answer into the bot's.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )

    async def aclose(self) -> None:
        await self._http.aclose()

    async def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        deadline: float = DEADLINE,
    ) -> Reply:
        try:
            async with asyncio.timeout(deadline):
                response = await self._http.request(method, self.host + path, params=query, json=body, headers=headers)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError) as error:
            raise AirflowUnavailable(f"Cannot connect to Airflow at {self.host}: {_cure(error, self._proxy)}") from None
        except (httpx.RequestError, TimeoutError) as error:
            raise ReplyLost(
                f"No reply came from Airflow at {self.host} ({type(error).__name__}): "
                "check that the API server is up and not overloaded"
            ) from None
        marks = PLUGIN_HEADER in response.headers, DECISION_HEADER in response.headers
        return Reply(response.status_code, json_object(response.content), *marks)


def json_object(content: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _cure(error: httpx.RequestError, proxy: str | None) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "its certificate is not trusted, so check the host name, or set AIRFLOW_CA_FILE for a private CA"
    if "[SSL" in str(error):
        return "TLS failed, so check whether AIRFLOW_HOST should start with http://"
    if proxy:
        return "the call goes through a proxy, so check its address and login, or list Airflow's host in NO_PROXY"
    return "check AIRFLOW_HOST, and that the API server is up"


def _trusting(ca_file: Path | str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise AirflowMisconfigured(f"AIRFLOW_CA_FILE: {ca_file} is not a readable file of PEM certificates") from None
