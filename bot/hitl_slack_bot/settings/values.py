"""Single values, from the way people write them to the way the bot uses them."""

import re
import shlex
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, SecretStr

from hitl_slack.names import clean_channel, clean_people

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 604800),
}
_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_AMOUNT = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")


def duration(written: object) -> float:
    text = str(written).strip().lower()
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNITS for _, unit in amounts):
        raise ValueError("should be a length of time with its unit, such as 90s, 15m, 1h30m or 30d")
    return sum(float(number) * _UNITS[unit] for number, unit in amounts)


def seconds_or_duration(written: str) -> float:
    return float(written) if re.fullmatch(_NUMBER, written) else duration(written)


def positive_duration(written: object) -> float:
    if not (seconds := duration(written)):
        raise ValueError("should be longer than zero")
    return seconds


def duration_or_forever(written: str) -> float | None:
    return None if written.lower() == "forever" else positive_duration(written)


def web_address(written: str) -> str:
    """Without a trailing slash."""
    try:
        url = urlsplit(written)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or not written.isprintable() or " " in written:
        raise ValueError("should be an address that starts with http:// or https://")
    if "@" in url.netloc or url.query or url.fragment:
        raise ValueError("should be a base address, with no user name, password, ? or #")
    return f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"


def airflow_address(written: str) -> str:
    return re.sub(r"/api/v[12]$", "", web_address(written))


def database_url(written: str) -> str:
    if not re.fullmatch(r"(sqlite:///|postgres(ql)?(\+\w+)?://).+", written):
        raise ValueError("should look like sqlite:///hitl-slack.db or postgresql://user:password@host/database")
    return written


def command(secret: SecretStr) -> SecretStr:
    try:
        shlex.split(secret.get_secret_value())
    except ValueError:
        raise ValueError("has a quote or a backslash that is not closed") from None
    return secret


def token(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", secret.get_secret_value()):
        raise ValueError("should be the token alone, with no spaces or other words: copy it again")
    return secret


def slack_token(prefix: str, where: str) -> AfterValidator:
    def check(secret: SecretStr) -> SecretStr:
        written = token(secret).get_secret_value()
        if written.startswith(prefix):
            return secret
        if written.startswith(("xoxb-", "xapp-")):
            raise ValueError(f"should start with {prefix}: SLACK_BOT_TOKEN and SLACK_APP_TOKEN look swapped")
        raise ValueError(f"should start with {prefix}: copy it from {where} in the Slack app's settings")

    return AfterValidator(check)


def _count(written: object) -> int:
    if not re.fullmatch(r"[1-9]\d{0,3}", str(written).strip()):
        raise ValueError("should be a whole number, 1 or more")
    return int(str(written))


def _duration_if_any(written: object) -> float | None:
    return positive_duration(written) if str(written).strip() else None


def _texts(written: object) -> list[str]:
    items: list[Any] = written if isinstance(written, list) else [written]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("should be text in quotes, or a list of such")
    return items


def _patterns(written: object) -> tuple[str, ...]:
    patterns = tuple(part.strip() for item in _texts(written) for part in item.split(",") if part.strip())
    if not patterns:
        raise ValueError("is empty: name at least one, or leave the key out to match all")
    return patterns


Channel = Annotated[str | None, AfterValidator(lambda written: clean_channel(written) if written.strip() else None)]
People = Annotated[tuple[str, ...], BeforeValidator(lambda written: clean_people(_texts(written)))]
Patterns = Annotated[tuple[str, ...], BeforeValidator(_patterns)]
Duration = Annotated[float, BeforeValidator(positive_duration)]
OptionalDuration = Annotated[float | None, BeforeValidator(_duration_if_any)]
Count = Annotated[int, BeforeValidator(_count)]
LowerCase = BeforeValidator(str.lower)
