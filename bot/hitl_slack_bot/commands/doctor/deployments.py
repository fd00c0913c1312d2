"""The checks that each Airflow gets, and those that set the routes beside all of them."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from hitl_slack_bot.commands.doctor import airflow as airflow_checks
from hitl_slack_bot.commands.doctor.finding import Finding, failed, unknown
from hitl_slack_bot.commands.doctor.guard import check_guard
from hitl_slack_bot.commands.doctor.names import Names
from hitl_slack_bot.commands.doctor.output_reviews import check_output_reviews
from hitl_slack_bot.commands.doctor.review_chat import check_review_chat
from hitl_slack_bot.commands.doctor.routes import check_patterns, check_routes, explain_route, numbered
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.settings import AirflowSettings
from hitl_slack_bot.settings.variables import with_variables_of
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError


@dataclass(frozen=True)
class Checkup:
    """One Airflow. Its settings and its routing are each None when wrong."""

    deployment: str
    name: str
    settings: AirflowSettings | None
    routing: Routing | None

    async def run(self, names: asyncio.Future[Names | None], dag: str | None, task: str | None) -> list[Finding]:
        settings, routing = self.settings, self.routing
        async with AsyncExitStack() as stack:
            findings, airflow = await self._reach(stack)
            checks = []
            if airflow and settings:
                checks += [airflow_checks.check_reading(airflow), check_output_reviews(airflow)]
            if airflow and settings and routing:
                checks.append(
                    airflow_checks.check_plugin(airflow, routing)
                    if routing.answer_as == "person"
                    else airflow_checks.check_answering(airflow, settings)
                )
                checks += [check_guard(airflow, routing, settings), check_patterns(routing, airflow)]
                checks.append(check_review_chat(airflow, routing))
            if routing and (in_slack := await names):
                checks.append(in_slack.check_users(routing, airflow))
            if routing and dag and task:
                checks.append(explain_route(routing, airflow, dag, task))
            findings += [finding for each in await asyncio.gather(*checks) for finding in each]
        return [replace(each, text=with_variables_of(self.deployment, each.text)).of(self.name) for each in findings]

    async def _reach(self, stack: AsyncExitStack) -> tuple[list[Finding], AirflowClient | None]:
        if (settings := self.settings) is None:
            return [unknown("Airflow", "not checked until its settings are right")], None
        findings = []
        try:
            airflow = AirflowClient(
                settings.host, settings.credentials, deployment=self.deployment, ca_file=settings.ca_file
            )
            stack.push_async_callback(airflow.aclose)
            await airflow.discover()
            findings += airflow_checks.describe(airflow.server, settings.host)
            findings.append(await airflow_checks.check_login(airflow))
        except AirflowError as error:
            return [*findings, failed("Airflow", error)], None
        return findings, airflow


def check_routes_everywhere(routing: Routing) -> list[Finding]:
    """A route is described once, unless its effect depends on how an Airflow is answered."""
    airflows = routing, *routing.others.values()
    routes = {f"Route {number}": route for number, route in numbered(routing).items()}
    findings = []
    for versions in zip(*(check_routes(replace(routing, answer_as=each.answer_as)) for each in airflows), strict=True):
        if len(set(versions)) == 1:
            findings.append(versions[0])
        else:
            seen = zip(versions, airflows, strict=True)
            findings += [finding.of(each.name) for finding, each in seen if each.applies(routes[finding.subject])]
    return findings
