"""Whether Airflow holds the routes' rules, and whether later tasks can learn who decided."""

from hitl_slack.decision import DECISION_KEY
from hitl_slack_bot.commands.doctor.airflow import SIMPLE_ROLES, role_in_token
from hitl_slack_bot.commands.doctor.finding import Finding, failed, passed, unknown
from hitl_slack_bot.commands.doctor.routes import is_link_only, numbered
from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.settings import AirflowSettings
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError, AirflowMisconfigured

_XCOM = f"XCom {DECISION_KEY}"


async def check_guard(airflow: AirflowClient, routing: Routing, settings: AirflowSettings) -> list[Finding]:
    routes = numbered(routing).items()
    guarded = {
        f"Guard of route {number}": route for number, route in routes if route.guarded and routing.applies(route)
    }
    try:
        try:
            held = await airflow.held_routes(or_raise=True)
        except AirflowMisconfigured as error:
            unguarded = [_unguarded(subject, route, error) for subject, route in guarded.items()]
            return [*unguarded, await _xcom_without_plugin(settings, error)]
    except AirflowError as error:
        return [failed("Guard", error)]
    findings = [passed(_XCOM, "the plugin stores it with each answer")]
    if held == routing.for_guard:
        return [*(_guarded(subject, route, routing) for subject, route in guarded.items()), *findings]
    cure = "The plugin does not hold these routes yet: start the bot with them, and it publishes them"
    return [*([_unguarded(*each, cure) for each in guarded.items()] or [unknown("Guard", cure)]), *findings]


def _unguarded(subject: str, route: Route, cure: object) -> Finding:
    return failed(subject, f"an answer in Airflow's UI or API can go round {', '.join(route.guarded)}. {cure}")


def _guarded(subject: str, route: Route, routing: Routing) -> Finding:
    if is_link_only(route, routing) and (route.approvals > 1 or route.sign_off):
        why = "nobody can approve, as its cards are links and Airflow takes one person's answer"
        return failed(subject, f"{why}: give it approvers, or ask for one person")
    return passed(subject, f"Airflow holds {', '.join(route.guarded)} too")


async def _xcom_without_plugin(settings: AirflowSettings, cure: object) -> Finding:
    if SIMPLE_ROLES.get(await role_in_token(settings)):
        return passed(_XCOM, "the bot writes it just after each of its own answers, as no plugin does")
    why = "it is written only if the bot's account may create XComs. Answers work without it, not_approver_of does not"
    return unknown(_XCOM, f"{why}. {cure}")
