"""Airflow's version, the bot's login and rights there, and the plugin."""

import asyncio
import time
from collections.abc import Awaitable

from hitl_slack_bot.commands.doctor.finding import Finding, failed, passed, unknown
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.settings import AirflowSettings
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError, Server
from hitl_slack_bot.sources.airflow.http import Http
from hitl_slack_bot.sources.airflow.login import Login, claims
from hitl_slack_bot.sources.hitl.client import HitlClient

ANY_DAG = "hitl_slack_doctor"
"""The plugin's check needs a DAG's id, but not a real one to say who a person is."""

SIMPLE_ROLES = {"VIEWER": False, "USER": True, "OP": True, "ADMIN": True}
_RECENT = 25


def describe(server: Server, host: str) -> list[Finding]:
    states = " or ".join(server.waiting_states)
    return [
        passed("Airflow", f"version {server.version} at {host}"),
        passed("Airflow endpoints", f"found {', '.join(server.paths)}; tasks wait as {states}"),
    ]


async def check_login(airflow: AirflowClient) -> Finding:
    """Discovery needs no login, so this is the first call that proves one."""
    page = await HitlClient(airflow).waiting(limit=1)
    account = await airflow.account_id()
    return passed("Airflow login", f"accepted{f' as {account}' if account else ''}; {page.total:,} waiting")


async def check_reading(airflow: AirflowClient) -> list[Finding]:
    """On a real request, since rights can differ by DAG."""
    try:
        samples = (await HitlClient(airflow).waiting(limit=1)).snapshots or (
            await HitlClient(airflow).recently_answered(1)
        ).snapshots
    except AirflowError as error:
        return [failed("Airflow rights", error)]
    if not samples:
        why = "the account sees no request to try them on; if one is waiting, give it the Viewer role for that DAG"
        return [unknown("Airflow rights", why)]
    path = samples[0].attempt.path
    reads = (
        HitlClient(airflow).read(path),
        airflow.tags(path.dag_id),
        airflow.starter(path),
        HitlClient(airflow).handoff(path),
    )
    errors = dict.fromkeys(filter(None, await asyncio.gather(*map(_error_of, reads))))
    fine = passed("Airflow rights", f"reads requests, DAGs, runs and XComs (tried on {path.dag_id})")
    return [failed("Airflow rights", error) for error in errors] or [fine]


async def check_answering(airflow: AirflowClient, settings: AirflowSettings) -> list[Finding]:
    """No call says whether an account may answer, and even a PATCH that misses lands in Airflow's audit log."""
    subject = "Answering as the bot"
    try:
        role = await role_in_token(settings)
        if SIMPLE_ROLES.get(role):
            return [passed(subject, f"its token has the role {role.title()}, which may answer")]
        if role in SIMPLE_ROLES:
            cure = "give the account the User role, or set HITL_SLACK_ANSWER_AS=person"
            return [failed(subject, f"its token has the role {role.title()}, which may not answer: {cure}")]
        account, recent = await asyncio.gather(airflow.account_id(), HitlClient(airflow).recently_answered(_RECENT))
    except AirflowError as error:
        return [failed(subject, error)]
    did = any(each.response and each.response.by and each.response.by.id == account for each in recent.snapshots)
    return [
        unknown(
            subject,
            "this Airflow does not say whether an account may answer, short of answering. "
            + ("It gave one of the latest answers" if did else "It needs the User role, or one that includes it"),
        )
    ]


async def check_plugin(airflow: AirflowClient, routing: Routing) -> list[Finding]:
    try:
        await airflow.may_answer(("username", ANY_DAG), ANY_DAG, ())
    except AirflowError as error:
        return [failed("Plugin", error)]
    users = await asyncio.gather(*(_check_user(airflow, name, user) for name, user in routing.people.items()))
    return [passed("Plugin", "runs in the API server, serves the bot's account and can look up users"), *users]


async def user_trouble(airflow: AirflowClient, identity: tuple[str, str]) -> str | None:
    """Why the plugin could answer as this person on no DAG at all."""
    kind, value = identity
    reason = (await airflow.may_answer(identity, ANY_DAG, ())).reason
    return {
        "unknown_user": f"no Airflow user has the {kind} {value}: create one, or give their username under [people]",
        "ambiguous_user": f"several Airflow users have the {kind} {value}: give one's username under [people]",
        "inactive_user": f"the Airflow user with the {kind} {value} is deactivated: activate it, or name someone else",
    }.get(reason or "")


async def _check_user(airflow: AirflowClient, name: str, username: str) -> Finding:
    subject = f"[people] {name}"
    try:
        trouble = await user_trouble(airflow, ("username", username))
    except AirflowError as error:
        return failed(subject, error)
    return failed(subject, trouble) if trouble else passed(subject, f"is {username} in Airflow")


async def role_in_token(settings: AirflowSettings) -> str:
    """Airflow's simple auth manager writes the role in the token, and decides by that alone."""
    http = Http(settings.host, settings.ca_file, None)
    try:
        return str(claims(await Login(settings.credentials, http, time.monotonic).token()).get("role")).upper()
    finally:
        await http.aclose()


async def _error_of(call: Awaitable[object]) -> str | None:
    try:
        await call
    except AirflowError as error:
        return str(error)
    return None
