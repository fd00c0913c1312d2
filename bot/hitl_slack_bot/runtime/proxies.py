"""Which proxy a call goes through. httpx and Slack's SDK each read the environment their own way, so neither may."""

import os
from collections.abc import Mapping
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

PROXY_NAMES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")


class UnusableProxy(ValueError):
    """Its message names the variable, and never the address, which can hold a password."""


def proxy_for(url: str) -> str | None:
    target = urlsplit(url)
    scheme = "https" if target.scheme in ("https", "wss") else "http"
    host = f"{target.hostname}:{target.port or (443 if scheme == 'https' else 80)}"
    if proxy_bypass_environment(host, {"no": _variable("NO_PROXY", os.environ)}):
        return None
    return proxy_for_scheme(scheme, os.environ)


def proxy_for_scheme(scheme: str, environment: Mapping[str, str]) -> str | None:
    if "*" in map(str.strip, _variable("NO_PROXY", environment).split(",")):
        return None
    for name in (f"{scheme.upper()}_PROXY", "ALL_PROXY"):
        if address := _variable(name, environment):
            return _checked(name, address if "://" in address else f"http://{address}")
    return None


def _variable(name: str, environment: Mapping[str, str]) -> str:
    return environment.get(name.lower()) or environment.get(name, "")


def _checked(name: str, address: str) -> str:
    if address.lower().startswith("socks"):
        raise UnusableProxy(f"{name} is a SOCKS proxy, which the bot cannot use: give an HTTP proxy, or unset it")
    try:
        url = urlsplit(address)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.path
    except ValueError:
        usable = False
    if not usable:
        raise UnusableProxy(f"{name} should look like http://user:password@host:3128, with the login percent-encoded")
    return address
