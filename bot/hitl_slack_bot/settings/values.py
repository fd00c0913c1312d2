"""Single values, from the way people write them to the way the bot uses them."""

import re
import shlex
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, SecretStr

from hitl_slack.rules import people
from hitl_slack_bot.core.durations import NUMBER, duration, positive_duration
from hitl_slack_bot.core.routes import channel_if_any


def seconds_or_duration(written: str) -> float:
    return float(written) if re.fullmatch(NUMBER, written) else duration(written)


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


Channel = Annotated[str | None, AfterValidator(channel_if_any)]
People = Annotated[tuple[str, ...], BeforeValidator(people)]
Duration = Annotated[float, BeforeValidator(positive_duration)]
LowerCase = BeforeValidator(str.lower)


def deployment_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}", name):
        raise ValueError("should be one short word, such as prod or eu-staging")
    return name
