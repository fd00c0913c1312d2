"""Reads the settings in parts, so that a slip in one does not stop the checks of the others."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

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
from hitl_slack_bot.settings.load import likely_slips
from hitl_slack_bot.settings.sources import gather

_SLACK, _AIRFLOW = ("SLACK_", *PROXY_NAMES), ("AIRFLOW_", *PROXY_NAMES)
_ROUTING = (
    "HITL_SLACK_CHANNEL",
    "HITL_SLACK_APPROVERS",
    "HITL_SLACK_ANSWER_AS",
    "HITL_SLACK_CONFIG",
    "HITL_SLACK_NAME",
)
# These only let the other parts load. No call is ever made with them.
_FILLER = {
    "SLACK_BOT_TOKEN": "xoxb-unused",
    "SLACK_APP_TOKEN": "xapp-unused",
    "AIRFLOW_HOST": "http://unused.invalid",
    "AIRFLOW_API_TOKEN": "unused",
    "HITL_SLACK_APPROVERS": "everyone",
}


@dataclass(frozen=True)
class Parts:
    """Each is None when its own settings are wrong."""

    slack: Settings | None
    airflow: AirflowSettings | None
    routing: Routing | None
    database_url: str | None


def read_settings(environment: Mapping[str, str] | None) -> tuple[list[Finding], Parts]:
    findings = [failed("Settings", problem) for problem in settings_problems(environment)]
    written: dict[str, str] = {}
    database_url = None
    with suppress(SettingsError):
        written = gather(environment)
        database_url = load_database_url(written)
    routed = _part(written, _ROUTING)
    reached = _part(written, _AIRFLOW)
    parts = Parts(
        _part(written, _SLACK),
        reached.airflows[""] if reached else None,
        routed.routing if routed else None,
        database_url,
    )
    slips = [f"{name} is ignored: did you mean {meant}?" for name, meant in likely_slips(written).items()]
    findings = findings or [passed("Settings", "complete and well formed")]
    return [*findings, *(unknown("Settings", slip) for slip in slips)], parts


def _part(written: Mapping[str, str], prefixes: tuple[str, ...]) -> Settings | None:
    filler = {name: value for name, value in _FILLER.items() if not name.startswith(prefixes)}
    try:
        return load_settings(filler | {name: value for name, value in written.items() if name.startswith(prefixes)})
    except SettingsError:
        return None
