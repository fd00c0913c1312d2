"""The `hitl-slack` command. Each subcommand imports what it needs, so that `--help` is instant."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

try:
    import click
except ModuleNotFoundError:
    sys.exit("The hitl-slack command needs the package's [bot] extra: install it with that, outside Airflow.")

# No argument can hold a NUL, so an empty shell variable is not taken for a bare --verify.
_NO_HEAD = "\0"


@click.group()
@click.version_option(package_name="airflow-hitl-slack")
def main() -> None:
    """Answer Airflow's human-in-the-loop requests in Slack."""


@main.command()
def run() -> None:
    """Start the bot, with settings from the environment or .env."""
    # As a container's first process, it would otherwise ignore a SIGTERM that comes during the imports.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _one_line_errors():
        from hitl_slack_bot import logs
        from hitl_slack_bot.commands import run
        from hitl_slack_bot.settings import load_settings

        settings = load_settings()
        logs.configure(settings.log_level, deployments=settings.routing.others)
        run.run(settings)


@main.command()
@click.option("--real-slack", is_flag=True, help="Use the workspace whose tokens are in .env, not the sandbox.")
def demo(real_slack: bool) -> None:
    """Start Airflow, the bot and a Slack sandbox on this machine, with example DAGs."""
    with _one_line_errors(extra="demo"):
        from hitl_slack_demo.launch import launch

        launch(real_slack=real_slack)


@main.command()
@click.option("--dag", metavar="DAG_ID", help="With --task: also say which route this task gets.")
@click.option("--task", metavar="TASK_ID")
@click.option("--routes", metavar="FILE", help="Check only this routes file and its includes: no tokens, no network.")
def doctor(dag: str | None, task: str | None, routes: str | None) -> None:
    """Check the settings, Slack, Airflow and the database. Changes nothing."""
    dag, task = (dag or "").strip(), (task or "").strip()
    if bool(dag) != bool(task):
        raise click.UsageError("Give --dag and --task together, since a route can depend on both.")
    with _one_line_errors():
        import asyncio
        from pathlib import Path

        from hitl_slack_bot import logs
        from hitl_slack_bot.commands.doctor import examine
        from hitl_slack_bot.commands.doctor.routes import check_file
        from hitl_slack_bot.settings.sources import export_proxies

        logs.configure("error")
        if not routes:
            export_proxies()
        findings = check_file(Path(routes)) if routes else asyncio.run(examine(dag, task))
    marks = [finding.mark for finding in findings]
    total = f"{marks.count('ok')} passed, {marks.count('FAIL')} failed, {marks.count('?')} could not be told."
    print(*findings, "", total, sep="\n", file=_stdout(), flush=True)
    sys.exit(1 if "FAIL" in marks else 0)


@main.command()
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "json", "csv", "html"], case_sensitive=False),
    help="A table, unless given. html is a report with charts and the evidence.",
)
@click.option("--full", is_flag=True, help="JSON, with what each person was shown and the rules in force.")
@click.option("--summary", is_flag=True, help="Counts and times to decide, by DAG, route and person.")
@click.option(
    "--verify",
    metavar="[HEAD]",
    is_flag=False,
    flag_value=_NO_HEAD,
    help="Check that no record was altered, removed or inserted. HEAD is one from the bot's log.",
)
@click.option("--dag", metavar="DAG_ID", help="Only this DAG.")
@click.option("--person", metavar="WHO", help="A Slack user id, an e-mail or an Airflow username.")
@click.option("--since", metavar="WHEN", help="Such as 2027-01-31, 2027-01, '2027-01-31 09:30', yesterday or 7d.")
@click.option("--until", metavar="WHEN", help="A day or a month counts whole.")
@click.option("--tz", "zone", metavar="ZONE", default="UTC", show_default=True, help="For times given and printed.")
def audit(style: str | None, zone: str, full: bool, summary: bool, verify: str | None, **filters: str | None) -> None:
    """Print who answered, voted or was refused, oldest first."""
    if verify is not None and (style or full or summary or any(filters.values())):
        raise click.UsageError("--verify checks the whole chain, so give it no other option.")
    if full and (summary or style in ("table", "csv")):
        raise click.UsageError("--full adds evidence to each record in JSON: leave out --summary and --format.")
    with _one_line_errors():
        import asyncio

        from hitl_slack_bot.commands.audit import audit, check_chain
        from hitl_slack_bot.settings import load_database_url

        url = load_database_url()
        if verify is not None:
            click.echo(asyncio.run(check_chain(url, None if verify == _NO_HEAD else verify)))
        else:
            asyncio.run(audit(url, _stdout(), style=style or "table", full=full, summary=summary, zone=zone, **filters))


@main.command()
@click.option(
    "--format", "style", type=click.Choice(["table", "json"], case_sensitive=False), default="table", show_default=True
)
def status(style: str) -> None:
    """List what is waiting, oldest first, and why any has no card or no buttons. Changes nothing."""
    with _one_line_errors():
        import asyncio

        from hitl_slack_bot import logs
        from hitl_slack_bot.commands.status import status
        from hitl_slack_bot.settings import load_settings
        from hitl_slack_bot.settings.sources import export_proxies

        logs.configure("error")
        export_proxies()
        is_complete = asyncio.run(status(load_settings(), _stdout(), sys.stderr, style=style))
    sys.exit(0 if is_complete else 1)


def _stdout() -> TextIO:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    return sys.stdout


@contextmanager
def _one_line_errors(extra: str = "bot") -> Iterator[None]:
    try:
        from hitl_slack_bot.commands.problem import Problem, database_problem
        from hitl_slack_bot.settings import SettingsError
        from hitl_slack_bot.store.database import StoreError

        try:
            yield
        except (Problem, SettingsError) as error:
            raise click.ClickException(str(error)) from None
        except StoreError as error:
            raise click.ClickException(str(database_problem(error))) from None
    except ModuleNotFoundError as error:
        raise click.ClickException(f"{error.name} is missing: install the package with its [{extra}] extra") from None
