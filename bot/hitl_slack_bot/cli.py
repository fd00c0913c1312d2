"""The `hitl-slack` command. Each subcommand imports what it needs, so that `--help` is instant."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

try:
    import click
except ModuleNotFoundError:
    sys.exit("The hitl-slack command needs the package's [bot] extra: install it with that, outside Airflow.")


@click.group()
@click.version_option(package_name="airflow-hitl-slack")
def main() -> None:
    """Answer Airflow's human-in-the-loop requests in Slack."""


@main.command()
def run() -> None:
    """Start the bot, with settings from the environment or .env."""
    with _one_line_errors():
        import asyncio

        from hitl_slack_bot import logs
        from hitl_slack_bot.commands import run
        from hitl_slack_bot.settings import load_settings

        settings = load_settings()
        logs.configure(settings.log_level)
        asyncio.run(run.run(settings))


@main.command()
@click.option("--real-slack", is_flag=True, help="Use the workspace whose tokens are in .env, not the sandbox.")
def demo(real_slack: bool) -> None:
    """Start Airflow, the bot and a Slack sandbox on this machine, with example DAGs."""
    with _one_line_errors(extra="demo"):
        from hitl_slack_demo.launch import launch

        launch(real_slack=real_slack)


@contextmanager
def _one_line_errors(extra: str = "bot") -> Iterator[None]:
    try:
        from hitl_slack_bot.commands.problem import Problem
        from hitl_slack_bot.settings import SettingsError

        try:
            yield
        except (Problem, SettingsError) as error:
            raise click.ClickException(str(error)) from None
    except ModuleNotFoundError as error:
        raise click.ClickException(f"{error.name} is missing: install the package with its [{extra}] extra") from None
