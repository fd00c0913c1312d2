"""Reads all the settings, and finds every problem with them in one go."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.settings import values
from hitl_slack_bot.settings.model import DEFAULT_DATABASE_URL, FROM_FILES, HTTP_MODE_PORT, NAMES, Settings
from hitl_slack_bot.settings.problems import SettingsError, explain, nearest
from hitl_slack_bot.settings.routes_file import read_routes_file
from hitl_slack_bot.settings.sources import from_file, gather, read_secret, with_source

_PREFIX = "HITL_SLACK_"
# The notifier's switch and the demo's settings, which can share an environment with the bot.
_NOT_THE_BOTS = re.compile(r"HITL_SLACK_(NOTIFY|DEMO_\w+)")
_ALIKE = 0.88
_DATABASE_URL = "HITL_SLACK_DATABASE_URL"
_LOGINS = ("AIRFLOW_API_TOKEN", "AIRFLOW_API_TOKEN_FILE", "AIRFLOW_API_TOKEN_COMMAND", "AIRFLOW_PASSWORD")
_WHERE_TO_FIND = {
    "SLACK_BOT_TOKEN": "copy the xoxb- token from OAuth & Permissions in the Slack app's settings",
    "AIRFLOW_HOST": "give Airflow's base URL, such as http://localhost:8080",
}


def load_settings(environment: Mapping[str, str] | None = None) -> Settings:
    """From the process's environment over `./.env`, or, given a mapping, from that alone."""
    written = gather(environment)
    problems = _unknown_names(written)
    for name in FROM_FILES:
        with _noting(problems):
            written |= from_file(name, written)
    if token_file := written.get("AIRFLOW_API_TOKEN_FILE"):
        with _noting(problems):
            read_secret("AIRFLOW_API_TOKEN_FILE", token_file)
    if "SLACK_APP_TOKEN" not in written:
        written.setdefault("HITL_SLACK_PORT", str(HTTP_MODE_PORT))

    with _noting(problems):
        settings = _validated(written)
    problems += _missing_or_conflicting(written)
    routes: list[Route] = []
    people: dict[str, str] = {}
    if config := written.get("HITL_SLACK_CONFIG"):
        with _noting(problems):
            routes, people = read_routes_file(Path(config))
    if problems:
        raise SettingsError(*(map(with_source, problems) if environment is None else problems))

    if settings.channel or settings.approvers is not None:
        routes.append(Route(channel=settings.channel, approvers=settings.approvers))
    if settings.answer_as == "bot" and not any(route.approvers for route in routes):
        raise SettingsError(
            "HITL_SLACK_APPROVERS is not set and no route has approvers, so nobody could answer: "
            "list Slack user ids, e-mails or @groups, or write everyone"
        )
    settings._routing = Routing(tuple(routes), people, settings.answer_as)
    return settings


def settings_problems(environment: Mapping[str, str] | None = None) -> list[str]:
    try:
        load_settings(environment)
    except SettingsError as error:
        return error.problems
    return []


def load_database_url(environment: Mapping[str, str] | None = None) -> str:
    written = gather(environment)
    written |= from_file(_DATABASE_URL, written)
    # A slip in the name would otherwise open an empty database, and show an empty audit.
    if problems := _unknown_names(written):
        raise SettingsError(*problems)
    try:
        return values.database_url(written.get(_DATABASE_URL, DEFAULT_DATABASE_URL))
    except ValueError as error:
        raise SettingsError(f"{_DATABASE_URL}: {error}") from None


def likely_slips(written: Mapping[str, str]) -> dict[str, str]:
    """Names that look like a setting that is unset, with that setting. Each could as well be another program's."""
    unset = [name for name in NAMES if name not in written]
    return {
        name: meant[0]
        for name in written
        if name not in NAMES and not name.startswith(_PREFIX)
        if (meant := [each for each in unset if each == f"HITL_{name}"] or get_close_matches(name, unset, 1, _ALIKE))
    }


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except SettingsError as error:
        problems += error.problems


def _validated(written: Mapping[str, str]) -> Settings:
    ours: dict[str, Any] = {name: written[name] for name in NAMES if name in written}
    try:
        return Settings(**ours)
    except ValidationError as invalid:
        raise SettingsError(*(_invalid(error, written) for error in invalid.errors())) from None


def _invalid(error: ErrorDetails, written: Mapping[str, str]) -> str:
    name = str(error["loc"][0])
    return _not_set(name, _WHERE_TO_FIND[name], written) if error["type"] == "missing" else f"{name}: {explain(error)}"


def _unknown_names(written: Mapping[str, str]) -> list[str]:
    return [
        f"{name} is not a setting: did you mean {_meant(name)}?"
        for name in written
        if name.startswith(_PREFIX) and name not in NAMES and not _NOT_THE_BOTS.fullmatch(name)
    ]


def _meant(name: str) -> str:
    by_ending = {known.removeprefix(_PREFIX): known for known in NAMES}
    return by_ending[nearest(name.removeprefix(_PREFIX), by_ending)]


def _missing_or_conflicting(written: Mapping[str, str]) -> Iterator[str]:
    def given(name: str) -> bool:
        return name in written or (name in FROM_FILES and f"{name}_FILE" in written)

    if not given("SLACK_APP_TOKEN") and not given("SLACK_SIGNING_SECRET"):
        yield _not_set("SLACK_APP_TOKEN", "give the xapp- token, or SLACK_SIGNING_SECRET for HTTP mode", written)
    logins = list(filter(given, _LOGINS))
    if len(logins) > 1:
        yield f"{' and '.join(logins)} are each a way to log in to Airflow: keep one"
    elif logins == ["AIRFLOW_PASSWORD"] and not given("AIRFLOW_USERNAME"):
        yield _not_set("AIRFLOW_USERNAME", "AIRFLOW_PASSWORD needs it", written)
    elif not logins and given("AIRFLOW_USERNAME"):
        yield _not_set("AIRFLOW_PASSWORD", "AIRFLOW_USERNAME needs it", written)
    elif not logins:
        yield _not_set("AIRFLOW_API_TOKEN", "give it, or AIRFLOW_USERNAME and AIRFLOW_PASSWORD", written)


def _not_set(name: str, cure: str, written: Mapping[str, str]) -> str:
    slips = get_close_matches(name, written.keys() - set(NAMES), n=1, cutoff=_ALIKE)
    return f"{name} is not set: {f'is {slips[0]} meant to be it?' if slips else cure}"
