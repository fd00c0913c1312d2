"""Gathers settings as text, from the environment and `.env`.

`dotenv_values` is not used. It would expand `${NAME}` in a password, and skip a broken line.
"""

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

from hitl_slack_bot.runtime.proxies import PROXY_NAMES
from hitl_slack_bot.settings.problems import SettingsError, read_text
from hitl_slack_bot.settings.variables import split_variable, variable

_DOTENV = Path(".env")
# For a Service called hitl-slack, Kubernetes sets HITL_SLACK_PORT=tcp://10.0.0.1:3000 and more like it.
_SERVICE_LINK = re.compile(r"HITL_SLACK_(\w+_)?(SERVICE_(HOST|PORT)\w*=|PORT_\d+_(TCP|UDP)\w*=|PORT=(tcp|udp)://)")
# In `HITL_SLACK_CHANNEL = #approvals`, what looks like a comment is the value.
_BEFORE_CHANNEL = re.compile(r"(HITL_SLACK_CHANNEL *=)[ \t]+(?=#[\w-]+\s*$)", re.IGNORECASE | re.MULTILINE)


def gather(environment: Mapping[str, str] | None) -> dict[str, str]:
    """The given mapping alone, or else the process's environment over `./.env`. Empty values are left out."""
    return _tidy(_read_dotenv()) | _tidy(os.environ) if environment is None else _tidy(environment)


def export_proxies() -> None:
    """Puts the proxies from `.env` where the HTTP clients, and any token command, look for them."""
    # A broken `.env` is reported when the settings are loaded.
    written = _tidy(os.environ)
    with suppress(SettingsError):
        written = gather(None)
    for name in written.keys() & PROXY_NAMES:
        os.environ[name] = os.environ[name.lower()] = written[name]


def with_source(problem: str) -> str:
    """Names `.env` if the problem opens with a setting that was read from there."""
    name = re.split(r"[: ]", problem, maxsplit=1)[0]
    return f"{_DOTENV}: {problem}" if name in gather(None).keys() - _tidy(os.environ) else problem


def from_file(name: str, written: Mapping[str, str]) -> str | None:
    """Reads the setting from the file that NAME_FILE names. None if NAME_FILE is not set."""
    if (path := written.get(f"{name}_FILE")) is None:
        return None
    if name in written:
        raise SettingsError(f"{name} and {name}_FILE are both set: keep one")
    return read_secret(f"{name}_FILE", path)


def read_secret(setting: str, path: str) -> str:
    if not (secret := read_text(Path(path), f"{setting} names a file that").strip()):
        raise SettingsError(f"{setting} names a file that is empty: put the value in it")
    return secret


def _tidy(written: Mapping[str, str]) -> dict[str, str]:
    tidied = {name.strip().upper(): _unquoted(name, value.strip()) for name, value in written.items()}
    # As in curl, https_proxy wins over HTTPS_PROXY.
    tidied |= {name: _unquoted(name, value.strip()) for name in PROXY_NAMES if (value := written.get(name.lower()))}
    return {name: value for name, value in tidied.items() if value and not _SERVICE_LINK.match(f"{name}={value}")}


def _unquoted(name: str, value: str) -> str:
    # `docker run --env-file` passes quotes on. A password may really have them.
    quoted = re.fullmatch(r""""([^"]*)"|'([^']*)'""", value)
    name = name.strip().upper()
    deployment, _ = split_variable(name) or ("", "")
    return value[1:-1].strip() if quoted and name != variable(deployment, "password") else value


def _read_dotenv() -> dict[str, str]:
    text = read_text(_DOTENV, str(_DOTENV)) if _DOTENV.is_file() else ""
    lines = list(parse_stream(io.StringIO(_BEFORE_CHANNEL.sub(r"\1", text))))
    for line in lines:
        if line.error or (line.key and line.value is None):
            # The parser counts the blank lines above a line as part of it.
            number = line.original.line + line.original.string.removesuffix(line.original.string.lstrip()).count("\n")
            raise SettingsError(f"{_DOTENV}, line {number}: write NAME=value, and close any quote")
    return {line.key: line.value or "" for line in lines if line.key}
