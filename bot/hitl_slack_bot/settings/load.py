"""Loads all the settings, and reports every problem with them in one go."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.runtime.proxies import UnusableProxy, proxy_for_scheme
from hitl_slack_bot.settings.model import FROM_FILES, NAMES, AirflowSettings, DatabaseSettings, Section, Settings
from hitl_slack_bot.settings.problems import SettingsError, explain, nearest
from hitl_slack_bot.settings.routes_loader import RoutesLoader
from hitl_slack_bot.settings.secret_file import SecretFile
from hitl_slack_bot.settings.sources import from_file, gather, read_secret, with_source
from hitl_slack_bot.settings.values import deployment_name
from hitl_slack_bot.settings.variables import PREFIX, split_variable, variable, with_variables_of

S = TypeVar("S", bound=Section)

# The notifier's switch and the demo's settings, which can share an environment with the bot.
_NOT_THE_BOTS = re.compile(r"HITL_SLACK_(NOTIFY|DEMO_\w+)")
_MIN_SIMILARITY = 0.88
_AIRFLOW_FIELDS = [field for _, field in filter(None, map(split_variable, AirflowSettings.names("any")))]
_WRONG_UNDERSCORES = re.compile(rf"{PREFIX}AIRFLOW_+([^_].*?)_+({'|'.join(_AIRFLOW_FIELDS).upper()})")


def load_settings(environment: Mapping[str, str] | None = None) -> Settings:
    """From the process's environment over `./.env`, or, given a mapping, from that alone."""
    written = gather(environment)
    problems = list(_wrong_names(written))
    with _collecting_into(problems):
        settings = _validated(Settings, written)
    airflows: dict[str, AirflowSettings] = {}
    for deployment in deployments(written):
        with _collecting_into(problems):
            airflows[deployment] = load_airflow(deployment, written)
    problems += _shared_addresses(airflows)
    with _collecting_into(problems):
        check_proxies(written)
    routing, loader = Routing(), None
    if not problems:
        is_routed = settings.channel or settings.approvers is not None
        last = (Route(channel=settings.channel, approvers=settings.approvers),) if is_routed else ()
        others = {name: Routing(last, {}, each.answer_as, name) for name, each in airflows.items() if name}
        routing = Routing(last, {}, airflows[""].answer_as, settings.name or "", others)
    if config := written.get("HITL_SLACK_CONFIG"):
        with _collecting_into(problems):
            routing = (loader := RoutesLoader(Path(config), routing)).load()
    if problems:
        raise SettingsError(*(map(with_source, problems) if environment is None else problems))

    if unanswerable := list(_unanswerable(routing)):
        raise SettingsError(*unanswerable)
    settings._airflows, settings._routing, settings._routes_loader = airflows, routing, loader
    return settings


def deployments(written: Mapping[str, str]) -> list[str]:
    """The keys of `Settings.airflows`. Names that cannot be used are left out."""
    named = {name for name, field in filter(None, map(split_variable, written)) if field in _AIRFLOW_FIELDS}
    return ["", *sorted(name for name in named if not _name_problem(name, written))]


def load_airflow(deployment: str, written: Mapping[str, str]) -> AirflowSettings:
    problems: list[str] = []
    with _collecting_into(problems):
        airflow = _validated(AirflowSettings, written, deployment)
    if token_file := written.get(setting := variable(deployment, "api_token_file")):
        with _collecting_into(problems):
            read_secret(setting, token_file)
    if problems:
        raise SettingsError(*problems)
    return airflow


def settings_problems(environment: Mapping[str, str] | None = None) -> list[str]:
    problems: list[str] = []
    with _collecting_into(problems):
        load_settings(environment)
    return problems


def load_database_url(environment: Mapping[str, str] | None = None) -> str:
    written = gather(environment)
    # A misspelt name would otherwise open the default database.
    if problems := list(_wrong_names(written)):
        raise SettingsError(*problems)
    return _validated(DatabaseSettings, written).database_url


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


def _validated(model: type[S], written: Mapping[str, str], deployment: str = "") -> S:
    variables = model.variables(deployment)
    given = dict(written)
    secrets = [field for field in FROM_FILES if field in variables]
    problems, unread = [], set()
    for field in secrets:
        try:
            if secret := from_file(variables[field], written):
                given[variables[field]] = secret
        except SettingsError as error:
            problems += error.problems
            # It counts as given, so that the checks across fields do not also call it missing.
            given[variables[field]] = "unread"
            unread.add(field)
    try:
        settings = model.read(given, deployment)
    except ValidationError as invalid:
        slips = {meant: f"is {slip} meant to be it?" for slip, meant in likely_slips(written).items()}
        for each in invalid.errors():
            name = variables[field := each.get("ctx", {}).get("field", each["loc"][0])]
            advice = with_variables_of(deployment, each["msg"])
            if each["type"] in ("missing", "not_set"):
                cure = slips.get(name) or model.model_fields[field].description or advice
                problems.append(f"{name} is not set: {cure}")
            elif each["type"] == "conflict":
                problems.append(advice)
            elif field not in unread:
                problems.append(f"{name}: {explain(each)}")
    if problems:
        raise SettingsError(*problems)
    for field in secrets:
        path = written.get(setting := f"{variables[field]}_FILE")
        # A pipe can be read only once.
        if path and Path(path).is_file():
            validate = TypeAdapter(model.model_fields[field].rebuild_annotation()).validate_python
            settings._files[field] = SecretFile(setting, path, validate, settings.current(field))
    return settings


def _shared_addresses(airflows: Mapping[str, AirflowSettings]) -> Iterator[str]:
    first_at: dict[object, str] = {}
    for deployment, airflow in airflows.items():
        url, name = urlsplit(airflow.host), variable(deployment, "host")
        address = url.hostname, url.port or (443 if url.scheme == "https" else 80), url.path
        if (first := first_at.setdefault(address, name)) != name:
            yield f"{name} is the same address as {first}, so each request would get two cards: keep one"


def _unanswerable(routing: Routing) -> Iterator[str]:
    for each in (routing, *routing.others.values()):
        routes = filter(each.applies, each.routes)
        if each.answer_as == "bot" and not any(route.approvers or route.sign_off or route.include for route in routes):
            yield (
                f"HITL_SLACK_APPROVERS is not set and no route{each.name and f' for {each.name}'} has approvers, "
                "so nobody could answer: list Slack user ids, e-mails or @groups, or write everyone"
            )


def check_proxies(written: Mapping[str, str]) -> None:
    try:
        for scheme in ("https", "http"):
            proxy_for_scheme(scheme, written)
    except UnusableProxy as error:
        raise SettingsError(str(error)) from None


def _name_problem(deployment: str, written: Mapping[str, str]) -> str | None:
    try:
        deployment_name(deployment)
    except ValueError as error:
        return f"the Airflow's name {error}"
    if deployment == written.get("HITL_SLACK_NAME", "").lower():
        return f"HITL_SLACK_NAME gives the name {deployment} to the Airflow at AIRFLOW_HOST: rename one of them"
    return None


def _wrong_names(written: Mapping[str, str]) -> Iterator[str]:
    hosted = [each for each in deployments(written) if each and variable(each, "host") in written]
    for name in written:
        if not name.startswith(PREFIX) or name in NAMES or _NOT_THE_BOTS.fullmatch(name):
            continue
        deployment, field = split_variable(name) or ("", "")
        if field not in _AIRFLOW_FIELDS:
            yield f"{name} is not a setting: did you mean {_meant(name)}?"
        elif problem := _name_problem(deployment, written):
            yield f"{name}: {problem}"
        elif deployment not in hosted:
            for near in get_close_matches(deployment, hosted, 1):
                if variable(near, field) not in written:
                    yield f"{name} is for an Airflow with no host: did you mean {variable(near, field)}?"


def _meant(name: str) -> str:
    if parts := split_variable(name):
        return variable(parts[0], nearest(parts[1], _AIRFLOW_FIELDS))
    if found := _WRONG_UNDERSCORES.fullmatch(name):
        return variable(found[1], found[2])
    by_ending = {known.removeprefix(PREFIX): known for known in NAMES}
    return by_ending[nearest(name.removeprefix(PREFIX), by_ending)]
