"""Reads the settings in parts, so that a slip in one does not stop the checks of the others."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from hitl_slack_bot.commands.doctor.deployments import Checkup
from hitl_slack_bot.commands.doctor.finding import Finding, failed, passed, unknown
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.runtime.proxies import PROXY_NAMES
from hitl_slack_bot.settings import (
    AirflowSettings,
    Settings,
    SettingsError,
    load_database_url,
    load_settings,
    settings_problems,
)
from hitl_slack_bot.settings.load import check_proxies, deployments, likely_slips, load_airflow
from hitl_slack_bot.settings.sources import gather
from hitl_slack_bot.settings.variables import variable

_SLACK = ("SLACK_", *PROXY_NAMES)
_ROUTING = ("HITL_SLACK_CHANNEL", "HITL_SLACK_APPROVERS", "HITL_SLACK_CONFIG", "HITL_SLACK_NAME")
# These only let the other parts load. No call is ever made with them.
_FILLER = {
    "SLACK_BOT_TOKEN": "xoxb-unused",
    "SLACK_APP_TOKEN": "xapp-unused",
    "HITL_SLACK_APPROVERS": "everyone",
}


@dataclass(frozen=True)
class Parts:
    """Each is None when its own settings are wrong."""

    slack: Settings | None
    airflows: list[Checkup]
    routing: Routing | None
    database_url: str | None


def read_settings(environment: Mapping[str, str] | None) -> tuple[list[Finding], Parts]:
    findings = [failed("Settings", problem) for problem in settings_problems(environment)]
    written: dict[str, str] = {}
    database_url = None
    with suppress(SettingsError):
        written = gather(environment)
        database_url = load_database_url(written)
    routing = _routing(written)
    airflows = [
        Checkup(each, each or written.get("HITL_SLACK_NAME", ""), _airflow(each, written), routing and routing.of(each))
        for each in deployments(written)
    ]
    parts = Parts(_part(written, _SLACK), airflows, routing, database_url)
    slips = [f"{name} is ignored: did you mean {meant}?" for name, meant in likely_slips(written).items()]
    findings = findings or [passed("Settings", "complete and well formed")]
    return [*findings, *(unknown("Settings", slip) for slip in slips)], parts


def _airflow(deployment: str, written: Mapping[str, str]) -> AirflowSettings | None:
    try:
        check_proxies(written)
        return load_airflow(deployment, written)
    except SettingsError:
        return None


def _routing(written: Mapping[str, str]) -> Routing | None:
    if (settings := _part(written, _ROUTING)) is None:
        return None
    for each in settings.airflows:
        if written.get(variable(each, "answer_as"), "").lower() != "person":
            settings.routing.of(each).answer_as = "bot"
    return settings.routing


def _part(written: Mapping[str, str], prefixes: tuple[str, ...]) -> Settings | None:
    filler = {name: value for name, value in _FILLER.items() if not name.startswith(prefixes)}
    for number, each in enumerate(deployments(written)):
        # As the person, an Airflow needs no approvers, so one that lacks them hides no other's routes.
        unused = {"host": f"http://{number}.invalid", "api_token": "unused", "answer_as": "person"}
        filler |= {variable(each, field): value for field, value in unused.items()}
    try:
        return load_settings(filler | {name: value for name, value in written.items() if name.startswith(prefixes)})
    except SettingsError:
        return None
