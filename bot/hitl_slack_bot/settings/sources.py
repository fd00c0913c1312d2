"""Gathers settings as text: from the environment, `.env` and mounted files."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from hitl_slack_bot.settings.problems import SettingsError, read_text

_DOTENV = Path(".env")
# For a Service called hitl-slack, Kubernetes sets HITL_SLACK_PORT=tcp://10.0.0.1:3000 and more like it.
_SERVICE_LINK = re.compile(r"HITL_SLACK_(\w+_)?(SERVICE_(HOST|PORT)\w*=|PORT_\d+_(TCP|UDP)\w*=|PORT=(tcp|udp)://)")
_CHANNEL_AFTER_SPACE = re.compile(r"=\s+(#[\w-]+)\s*$")


def gather(environment: Mapping[str, str] | None) -> dict[str, str]:
    """The given mapping alone, or else the process's environment over `./.env`. Empty values are left out."""
    if environment is not None:
        return _tidy(environment)
    return _tidy(_read_dotenv(_DOTENV)) | _tidy(os.environ)


def with_source(problem: str) -> str:
    """Names `.env` if the problem opens with a setting that was read from there."""
    name = re.split(r"[: ]", problem, maxsplit=1)[0]
    from_dotenv = name in gather(None) and name not in _tidy(os.environ)
    return f"{_DOTENV}: {problem}" if from_dotenv else problem


def from_file(name: str, written: Mapping[str, str]) -> dict[str, str]:
    """The setting as its NAME_FILE gives it, if that is set."""
    if (path := written.get(f"{name}_FILE")) is None:
        return {}
    if name in written:
        raise SettingsError(f"{name} and {name}_FILE are both set: keep one")
    return {name: read_secret(f"{name}_FILE", path)}


def read_secret(setting: str, path: str) -> str:
    if not (secret := read_text(Path(path), f"{setting} names a file that").strip()):
        raise SettingsError(f"{setting} names a file that is empty: put the value in it")
    return secret


def _tidy(written: Mapping[str, str]) -> dict[str, str]:
    tidied = {name.strip().upper(): _unquoted(name, value.strip()) for name, value in written.items()}
    return {name: value for name, value in tidied.items() if value and not _SERVICE_LINK.match(f"{name}={value}")}


def _unquoted(name: str, value: str) -> str:
    # `docker run --env-file` passes quotes on. A password may really have them.
    quoted = re.fullmatch(r""""([^"]*)"|'([^']*)'""", value)
    return value[1:-1].strip() if quoted and name != "AIRFLOW_PASSWORD" else value


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    written: dict[str, str] = {}
    for line in parse_stream(io.StringIO(read_text(path, str(path)))):
        text = line.original.string
        number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if line.error or (line.key and line.value is None):
            raise SettingsError(f"{path}, line {number}: write NAME=value, and close any quote")
        if line.key and line.value is not None:
            name = line.key.upper()
            # In `HITL_SLACK_CHANNEL = #approvals`, what looks like a comment is the value.
            channel = _CHANNEL_AFTER_SPACE.search(text) if name == "HITL_SLACK_CHANNEL" and not line.value else None
            written[name] = channel[1] if channel else line.value
    return written
