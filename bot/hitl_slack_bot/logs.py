"""One stream of logs, readable on a terminal and JSON elsewhere, that holds no token and no payload."""

import logging
import re
import sys
from collections.abc import Collection
from typing import TextIO

import stamina
import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from hitl_slack_bot.settings.variables import with_variables_of

# Below the warning level, these libraries log whole requests, rows and signed URLs.
_LIBRARIES = ("slack_sdk", "slack_bolt", "httpx", "httpcore", "aiohttp", "sqlalchemy", "aiosqlite", "psycopg")
_ALSO_NOISY = ("alembic", "asyncio", "markdown_it")

_SECRETS = re.compile(
    r"""
      \b(?:xox[a-z]|xapp)[-.][\w.-]+            # Slack's tokens
    | \beyJ[\w-]+\.[\w-]+\.[\w-]*               # Airflow's
    | (?<=Bearer\ )[\w.~+/=-]+
    | (?<=[?&]ticket=)[^\s&'"]+                 # opens the app's socket
    | (?<=hooks\.slack\.com/)[^\s'"]+           # posts as the app
    | (?<=://)[^\s/]+(?=@)                      # a login in a URL
    """,
    re.VERBOSE,
)
# Slack's and the database's errors quote what was sent or stored, to the end of the line.
_QUOTED = re.compile(
    r"(\[parameters: |The server responded with: |DETAIL: |input_value=|\bmessage: (?=[{\[])).*|\{\\?['\"].*"
)


def configure(level: str, stream: TextIO | None = None, deployments: Collection[str] = ()) -> None:
    def name_own_variables(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
        if (name := event.get("airflow", "")) in deployments and isinstance(event.get("error"), str):
            event["error"] = with_variables_of(name, event["error"])
        return event

    stream = stream or sys.stderr
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if stream.isatty()
        else structlog.processors.JSONRenderer()
    )
    stamps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level.lower()),
    )
    handler = logging.StreamHandler(stream)
    handler.addFilter(_is_wanted)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                name_own_variables,
                _scrub,
                renderer,
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)
    # stamina's default hook logs a call's arguments, which hold bodies and form values.
    stamina.instrumentation.set_on_retry_hooks([_log_retry])
    for name in (*_LIBRARIES, *_ALSO_NOISY):
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))


def _log_retry(details: stamina.instrumentation.RetryDetails) -> None:
    structlog.get_logger().warning("trying again", error=str(details.caused_by))


def _is_wanted(record: logging.LogRecord) -> bool:
    # Bolt gives each of its loggers the root's level, so setting its parent's is not enough.
    return record.levelno >= logging.WARNING or not record.name.startswith(_LIBRARIES)


def _scrub(logger: WrappedLogger, method: str, event: EventDict) -> EventDict:
    return {key: _scrubbed(value) for key, value in event.items()}


def _scrubbed(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple):
        return [_scrubbed(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _scrubbed(item) for key, item in value.items()}
    return _QUOTED.sub(r"\1[left out]", _SECRETS.sub("***", str(value)))
