"""What the routes say, and which one a task gets."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from hitl_slack.patterns import any_fits
from hitl_slack.rules import Part, strictest
from hitl_slack_bot.commands.doctor.finding import Finding, failed, passed, unknown
from hitl_slack_bot.core.routes import Route, Routing, TeamRoute, UnreadableRoutes
from hitl_slack_bot.settings import SettingsError
from hitl_slack_bot.settings.problems import read_text
from hitl_slack_bot.settings.routes_file import parse_routes
from hitl_slack_bot.settings.routes_loader import RoutesLoader
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError


def numbered(routing: Routing) -> dict[str, Route]:
    """Each route with all the rules that hold for it. Route 2.1 is the first in the file that route 2 includes."""
    found: dict[str, Route] = {}
    outer, inner = 1, 1
    for route in routing.routes:
        if isinstance(route, TeamRoute):
            approvers = route.outer.approvers if route.approvers is None else route.approvers
            found[f"{outer}.{inner}"], inner = replace(route, approvers=approvers, **strictest(route.layers)), inner + 1
        else:
            found[str(outer)], outer, inner = route, outer + 1, 1
    return found


def check_routes(routing: Routing) -> list[Finding]:
    findings = [failed("Routes", problem) for problem in routing.problems] + [
        passed(f"Route {number}", f"{_scope(route)}: {_effect(route, routing)}")
        for number, route in numbered(routing).items()
        if not isinstance(route, UnreadableRoutes)
    ]
    return findings or [passed("Routes", "none, so only tasks with a notifier are posted")]


def check_file(path: Path) -> list[Finding]:
    """Needs no setting and no network, so a team can run it in its CI."""
    try:
        return check_routes(RoutesLoader(path, Routing(answer_as="person"), knows_airflows=False).load())
    except SettingsError as error:
        return _as_team_file(path) or [failed("Routes", problem) for problem in error.problems]


def _as_team_file(path: Path) -> list[Finding]:
    """A file does not say whether another includes it, and a team's may lean on the outer route's escalation."""
    try:
        team = parse_routes(path, read_text(path, str(path)), Route(escalate_after=1))
    except SettingsError:
        return []
    caveat = "valid only as a team's file, under a route that sets escalate_after: check the main file to be sure"
    return [unknown("Routes", caveat), *check_routes(Routing(team.routes, answer_as="person"))]


async def check_patterns(routing: Routing, airflow: AirflowClient) -> list[Finding]:
    """A misspelt pattern sends its requests to a later route, which may be laxer. Its DAG may also be yet to come."""
    if not any(route.dags or route.tags for route in routing.routes):
        return []
    try:
        dags = await airflow.dags()
    except AirflowError as error:
        return [failed("Route patterns", error)]
    tags = {tag for each in dags.values() for tag in each}
    findings = []
    for number, route in numbered(routing).items():
        if not routing.applies(route):
            continue
        for key, patterns, names in (("dags", route.dags, set(dags)), ("tags", route.tags, tags)):
            for pattern in patterns:
                if not any_fits((pattern,), names):
                    near = get_close_matches(pattern, names, 1)
                    cure = f"check its spelling{f' (the nearest is {near[0]})' if near else ''}"
                    why = f'{key} = "{pattern}" fits no DAG that the bot can see: {cure}'
                    findings.append(unknown(f"Patterns of route {number}", why))
    return findings or [passed("Route patterns", "each one for DAGs or tags fits a DAG")]


async def explain_route(routing: Routing, airflow: AirflowClient | None, dag: str, task: str) -> list[Finding]:
    subject = f"Route for {dag} › {task}"
    tags = None
    if airflow:
        try:
            tags = await airflow.tags(dag)
        except AirflowError as error:
            return [failed(subject, f"the DAG's tags did not load, so check its id ({error})")]
    elif any(route.tags for route in routing.routes):
        return [unknown(subject, "depends on the DAG's tags, which only Airflow can give")]
    known = "" if tags is None else f" (tags: {', '.join(tags) or 'none'})"
    if (route := routing.route_for(dag, task, tags or ())) is None:
        card = "" if routing.answer_as == "person" else ", and then as a link only"
        return [passed(subject, f"none matches{known}, so it is posted only if it has a notifier{card}")]
    number, route = list(numbered(routing).items())[routing.routes.index(route)]
    return [passed(subject, f"route {number}{known}: {_effect(route, routing)}")]


def _scope(route: Route) -> str:
    patterns = {"Airflows": route.airflow, "DAGs": route.dags, "tasks": route.tasks, "tags": route.tags}
    return " and ".join(f"{kind} {', '.join(each)}" for kind, each in patterns.items() if each) or "every request"


def is_link_only(route: Route, routing: Routing) -> bool:
    names_nobody = route.approvers is None and not route.sign_off and routing.answer_as == "bot"
    return route.link_only or route.approvers == () or names_nobody or isinstance(route, UnreadableRoutes)


def _part(part: Part) -> str:
    deputies = f", with deputies {', '.join(part.deputies)}" if part.deputies else ""
    return f"{part.name} ({part.approvals} of {', '.join(part.approvers)}{deputies})"


def _effect(route: Route, routing: Routing) -> str:
    where = f"goes to {route.channel}" if route.channel else "goes where its notifier says, or else nowhere"
    if is_link_only(route, routing):
        return f"{where}, as a link only"
    anyone = () if route.sign_off else ("whoever Airflow allows",)
    rules = {
        f"answered by {', '.join(route.approvers or anyone)}": route.approvers or anyone,
        f"signed off by {(', then ' if route.in_order else ' and ').join(map(_part, route.sign_off))}": route.sign_off,
        f"once escalated, also by {', '.join(route.deputies)}": route.deputies,
        f"needs {route.approvals} people": route.approvals > 1,
        "not approved by whoever started the run": not route.self_approval,
        f"not approved by whoever approved {', '.join(route.not_approver_of)}": route.not_approver_of,
        f"asks for a reason{' to reject' if route.reason == 'reject' else ''}": route.reason,
        "asks to confirm": route.confirm,
        f"mentions {', '.join(route.mention)}": route.mention,
    }
    return "; ".join([where, *(words for words, holds in rules.items() if holds)])
