"""The TOML file of routes and people."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from hitl_slack.names import EVERYONE, is_email, is_user_id
from hitl_slack.rules import BadKeys, Rules, read_keys, strictest, unfillable
from hitl_slack_bot.core.routes import Route, TeamRoute
from hitl_slack_bot.settings.problems import SettingsError, nearest

_END = "# end"
_INHERITED = ("channel", "remind_after", "escalate_after", "escalate_to", "notify_starter")


@dataclass(frozen=True)
class RoutesFile:
    routes: tuple[Route, ...] = ()
    people: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By Airflow's name, with "" for the entries that hold in all."""


def parse_routes(path: Path, text: str, outer: Route | None = None) -> RoutesFile:
    """`outer` is the route that includes this file."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise SettingsError(f"{path} nests too deeply: a value is text, a number, true, false or a list") from None
    if not document:
        # As a failed export leaves it. Going on would send every request to a later route, which may be laxer.
        raise SettingsError(f"{path} is empty: put the routes back, or write `route = []` to have none")
    problems = [_misplaced(key) for key in document if key not in ("route", "people")]
    routes = _routes(document.get("route", []), outer, problems)
    people = _people(document.get("people", {}), problems)
    if outer and "people" in document:
        problems.append("[people] says who is who for every team: move it to the main routes file")
    if problems:
        raise SettingsError(*(f"{path}: {problem}" for problem in problems))
    return RoutesFile(tuple(routes), people)


def check_whole(path: Path, text: str, last_good: str) -> None:
    """Half a file can be valid TOML with fewer rules. Both texts have been parsed before."""
    new, old = tomllib.loads(text), tomllib.loads(last_good)
    if _has_end(last_good) and not _has_end(text):
        why = f"has lost its last line: put `{_END}` back"
    elif old.get("route") and "route" not in new:
        why = "has lost all its routes: put them back, or write `route = []` at the top to have none"
    elif new != old and last_good.startswith(text.rstrip()) and not _has_end(text):
        why = f"is only the start of its last version: if the rest is meant to go, add a last line `{_END}`"
    else:
        return
    raise SettingsError(f"{path} may be cut short, as it {why}")


def _has_end(text: str) -> bool:
    return text.rstrip().endswith(f"\n{_END}")


def _misplaced(key: str) -> str:
    if key in Route.__dataclass_fields__:
        return f"{key} belongs to a route: put a line [[route]] above it"
    return f"unknown key {key!r}: did you mean {nearest(key, ['[[route]]', '[people]'])}?"


def _routes(tables: Any, outer: Route | None, problems: list[str]) -> list[Route]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        problems.append("start each route with [[route]], in double brackets")
        return []
    routes: dict[int, Route] = {}
    for number, table in enumerate(tables, start=1):
        try:
            keys = read_keys(Route, table)
            routes[number] = team_route(outer, keys) if outer else Route(**keys)
            found = chain(_contradictions(routes[number]), _overreach(outer, keys) if outer else ())
            problems += [f"route {number}: {each}" for each in found]
        except BadKeys as error:
            problems += [f"route {number}: {each}" for each in error.problems]
    for number, route in routes.items():
        if earlier := next((n for n in routes if n < number and _hides(routes[n], route)), None):
            problems.append(f"route {number} is never used, as route {earlier} matches first: put it higher")
    return list(routes.values())


def team_route(outer: Route, keys: Mapping[str, Any], kind: type[TeamRoute] = TeamRoute) -> TeamRoute:
    return kind(outer=outer, **{name: getattr(outer, name) for name in _INHERITED} | dict(keys))


def _overreach(outer: Route, keys: Mapping[str, Any]) -> Iterator[str]:
    if "include" in keys:
        yield "an included file cannot include another: put that include in the main routes file"
    # An earlier escalation would let the outer route's deputies answer earlier.
    if "escalate_after" in keys and outer.escalate_after not in (None, keys["escalate_after"]):
        yield "escalate_after is set by the route that includes this file: leave it out"


def _contradictions(route: Route) -> Iterator[str]:
    rules = Rules(**strictest(route.layers))
    if rules.link_only and (rules.approvals > 1 or rules.sign_off):
        rule = "sign_off" if rules.sign_off else "approvals"
        yield f"{rule} cannot be met with link_only, as votes are cast in Slack: use a private channel instead"
    with_deputies = [f"part {part.name!r}: " for part in route.sign_off if part.deputies] + [""] * bool(route.deputies)
    if with_deputies and not route.escalate_after:
        yield f"{with_deputies[0]}deputies needs escalate_after: say from when they may answer"
    if shortage := _shortage(route, rules.approvals):
        yield shortage
    is_inherited = any(outer.escalate_after for outer in route.layers[:-1])
    if route.escalate_after and not (route.escalate_to or with_deputies or is_inherited):
        yield "escalate_after needs escalate_to: say whom to tell"
    if route.escalate_to and not route.escalate_after:
        yield "escalate_to needs escalate_after: say when to tell them"
    for name in ("escalate_to", "mention"):
        if EVERYONE in getattr(route, name):
            yield f"{name} cannot be {EVERYONE}: name people or an @group"


def _shortage(route: Route, approvals: int) -> str | None:
    """Why too few are named, where that is plain with no look at Slack: a group may have any size."""
    lists = route.approver_lists()
    if () in lists:
        return None

    def admitted(names: tuple[str, ...]) -> tuple[str, ...]:
        # An e-mail and a user id may be one person, so only lists of one kind can be compared.
        alike = [each for each in lists if all(map(is_email, each + names)) or all(map(is_user_id, each + names))]
        return tuple(name for name in dict.fromkeys(names) if all(name in each for each in alike))

    sizes = [len(admitted(names)) for names in lists if all(is_email(name) or is_user_id(name) for name in names)]
    whose = ", counting the rules of the route that includes this file" if isinstance(route, TeamRoute) else ""
    if sizes and approvals > min(sizes):
        return f"approvals is {approvals}, but approvers names only {min(sizes)}{whose}: name more, or ask for fewer"
    for layer in route.layers:
        short = unfillable(tuple(replace(part, approvers=admitted(part.approvers)) for part in layer.sign_off))
        if short is None and sizes and sum(part.approvals for part in layer.sign_off) > min(sizes):
            short = layer.sign_off[-1]
        if short:
            return f"part {short.name!r} cannot be met{whose}: name more, or ask for fewer"
    return None


def _hides(earlier: Route, later: Route) -> bool:
    """True only where it is plain: each of the earlier route's tests is absent, or names all that the later's does."""

    def covers(wide: tuple[str, ...], narrow: tuple[str, ...]) -> bool:
        return not wide or (bool(narrow) and set(narrow) <= set(wide))

    return (
        ("*" in earlier.dags or covers(earlier.dags, later.dags))
        and ("*" in earlier.tasks or covers(earlier.tasks, later.tasks))
        and covers(earlier.tags, later.tags)
        and ("*" in earlier.airflow or covers(earlier.airflow, later.airflow))
    )


def _people(table: Any, problems: list[str]) -> dict[str, dict[str, str]]:
    if not isinstance(table, dict):
        problems.append("start the list of people with [people], in single brackets")
        return {}
    by_airflow = {name: each for name, each in table.items() if isinstance(each, dict) and "@" not in name}
    everywhere = {name: each for name, each in table.items() if name not in by_airflow}
    return {name.strip().lower(): _usernames(each, problems) for name, each in (by_airflow | {"": everywhere}).items()}


def _usernames(table: dict[str, Any], problems: list[str]) -> dict[str, str]:
    people: dict[str, str] = {}
    for written, username in table.items():
        person = written.strip() if is_user_id(written.strip()) else written.strip().lower()
        if not (is_user_id(person) or is_email(person)):
            problems.append(f"people: {written!r} should be an e-mail or a Slack user id such as U0123ABCD")
        elif not isinstance(username, str) or not username.strip():
            problems.append(f"people: {written!r} should be given an Airflow username, in quotes")
        elif people.setdefault(person, username.strip()) != username.strip():
            problems.append(f"people: {written!r} is given two Airflow usernames: keep one")
    return people
