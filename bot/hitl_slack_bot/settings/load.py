"""Loads all the settings, and reports every problem with them in one go."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.runtime.proxies import UnusableProxy, proxy_for_scheme
from hitl_slack_bot.settings.model import FROM_FILES, NAMES, PREFIX, DatabaseSettings, Settings
from hitl_slack_bot.settings.problems import SettingsError, explain, nearest
from hitl_slack_bot.settings.routes_loader import RoutesLoader
from hitl_slack_bot.settings.secret_file import SecretFile
from hitl_slack_bot.settings.sources import from_file, gather, read_secret, with_source

S = TypeVar("S", bound=DatabaseSettings)

# The notifier's switch and the demo's settings, which can share an environment with the bot.
_NOT_THE_BOTS = re.compile(r"HITL_SLACK_(NOTIFY|DEMO_\w+)")
_MIN_SIMILARITY = 0.88


def load_settings(environment: Mapping[str, str] | None = None) -> Settings:
    """From the process's environment over `./.env`, or, given a mapping, from that alone."""
    written = gather(environment)
    problems: list[str] = []
    with _collecting_into(problems):
        settings = _validated(Settings, written)
    if token_file := written.get("AIRFLOW_API_TOKEN_FILE"):
        with _collecting_into(problems):
            read_secret("AIRFLOW_API_TOKEN_FILE", token_file)
    with _collecting_into(problems):
        _check_proxies(written)
    routing, loader = Routing(), None
    if not problems:
        is_routed = settings.channel or settings.approvers is not None
        last = (Route(channel=settings.channel, approvers=settings.approvers),) if is_routed else ()
        routing = Routing(last, {}, settings.answer_as, settings.name or "")
    if config := written.get("HITL_SLACK_CONFIG"):
        with _collecting_into(problems):
            routing = (loader := RoutesLoader(Path(config), routing)).load()
    if problems:
        raise SettingsError(*(map(with_source, problems) if environment is None else problems))

    names_approvers = any(route.approvers or route.sign_off or route.include for route in routing.routes)
    if settings.answer_as == "bot" and not names_approvers:
        raise SettingsError(
            "HITL_SLACK_APPROVERS is not set and no route has approvers, so nobody could answer: "
            "list Slack user ids, e-mails or @groups, or write everyone"
        )
    settings._routing, settings._routes_loader = routing, loader
    settings._files = _secret_files(settings, written)
    return settings


def settings_problems(environment: Mapping[str, str] | None = None) -> list[str]:
    problems: list[str] = []
    with _collecting_into(problems):
        load_settings(environment)
    return problems


def load_database_url(environment: Mapping[str, str] | None = None) -> str:
    return _validated(DatabaseSettings, gather(environment)).database_url


def likely_slips(written: Mapping[str, str]) -> dict[str, str]:
    """Maps each likely typo to the unset setting that it resembles. The name could also be another program's."""
    unset = [name for name in NAMES if name not in written]
    return {
        name: meant[0]
        for name in written
        if name not in NAMES and not name.startswith(PREFIX)
        if (
            meant := [each for each in unset if each == f"HITL_{name}"]
            or get_close_matches(name, unset, 1, _MIN_SIMILARITY)
        )
    }


@contextmanager
def _collecting_into(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except SettingsError as error:
        problems += error.problems


def _validated(model: type[S], written: Mapping[str, str]) -> S:
    problems = list(_unknown_names(written))
    given: dict[str, Any] = dict(written)
    fields = {str(field.alias): field for field in model.model_fields.values()}
    unread = set()
    for name in sorted(fields.keys() & FROM_FILES):
        try:
            given |= from_file(name, written)
        except SettingsError as error:
            problems += error.problems
            # It counts as given, so that the checks across fields do not also call it missing.
            given[name] = "unread"
            unread.add(name)
    try:
        settings = model(**given)
    except ValidationError as invalid:
        slips = {meant: f"is {slip} meant to be it?" for slip, meant in likely_slips(written).items()}
        for each in invalid.errors():
            name = each.get("ctx", {}).get("setting", each["loc"][0])
            if each["type"] in ("missing", "not_set"):
                problems.append(f"{name} is not set: {slips.get(name) or fields[name].description or each['msg']}")
            elif each["type"] == "conflict":
                problems.append(each["msg"])
            elif name not in unread:
                problems.append(f"{name}: {explain(each)}")
    if problems:
        raise SettingsError(*problems)
    return settings


def _check_proxies(written: Mapping[str, str]) -> None:
    try:
        for scheme in ("https", "http"):
            proxy_for_scheme(scheme, written)
    except UnusableProxy as error:
        raise SettingsError(str(error)) from None


def _secret_files(settings: Settings, written: Mapping[str, str]) -> dict[str, SecretFile]:
    files = {}
    for name, field in Settings.model_fields.items():
        path = written.get(setting := f"{field.alias}_FILE")
        # A pipe can be read only once.
        if field.alias in FROM_FILES and path and Path(path).is_file():
            validate = TypeAdapter(field.rebuild_annotation()).validate_python
            files[name] = SecretFile(setting, path, validate, settings.current(name))
    return files


def _unknown_names(written: Mapping[str, str]) -> Iterator[str]:
    by_ending = {known.removeprefix(PREFIX): known for known in NAMES}
    for name in written:
        if name.startswith(PREFIX) and name not in NAMES and not _NOT_THE_BOTS.fullmatch(name):
            yield f"{name} is not a setting: did you mean {by_ending[nearest(name.removeprefix(PREFIX), by_ending)]}?"
