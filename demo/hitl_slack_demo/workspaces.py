"""Where the demo's cards go: the sandbox, or a real workspace."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hitl_slack_demo.local_airflow import AI_EXAMPLE_DAGS, EXAMPLE_DAGS
from hitl_slack_demo.sandbox import Sandbox

ROUTES = Path(__file__).with_name("routes.toml")
EXAMPLES = sorted(file.stem for folder in (EXAMPLE_DAGS, AI_EXAMPLE_DAGS) for file in folder.glob("[!_]*.py"))
_NAME_SANDBOX_PEOPLE = ("grant_access", "pay_supplier", "promote_services")
_FOR_A_REAL_WORKSPACE = ("SLACK_", "HITL_SLACK_CHANNEL", "HITL_SLACK_APPROVERS")

# Slack's SDK ignores no_proxy, and a proxy cannot reach this machine's loopback.
_NO_PROXY = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"), "")

_SANDBOX_TOUR = """\
Things to try ("Viewing as", at the top of the page, switches person):
  #approvals  Approve the sales report as Viewer, whose Airflow role may not, and then as Approver.
              Requester started the run, and is told the outcome.
              Leave the failed rows alone: the thread gets a reminder after 30 s and an escalation after 60 s.
              Ask the agent for changes to its reply: it knows "apologise", "shorter" and "refund".
  #deploys    Fill in the rollout's form. Approve both services of the mapped task at once, or each in its thread.
              The backfill takes its default after 2 minutes.
  #finance    Confirm the invoice as Approver. Second approver then signs for Finance, and Security after that,
              or Deputy once 2 minutes have passed. Airflow's own page refuses an approval.
  Airflow     (under Apps) Home lists what you may answer, as does typing /approvals in a channel.
              Messages has Approver's direct message, from a DAG with no notifier."""

_REAL_TOUR = """\
The examples post to #approvals and #deploys: create those channels and invite the bot.
Two have no notifier and go to HITL_SLACK_CHANNEL. Whoever HITL_SLACK_APPROVERS names may answer.
The app's Home tab lists what you may answer, as does /approvals."""


@dataclass(frozen=True)
class Slack:
    page: str
    tour: str
    examples: Sequence[str]
    bot_settings: Mapping[str, str] = field(repr=False)
    """The bot's settings, except Airflow's address and its own port."""
    network: Mapping[str, str] = field(default_factory=dict)
    """Changes to the environment of every process that calls this Slack."""


@contextmanager
def sandbox_workspace() -> Iterator[Slack]:
    with _serving(Sandbox()) as sandbox:
        settings = {
            "SLACK_API_URL": sandbox.api_url,
            "SLACK_BOT_TOKEN": sandbox.bot_token,
            "SLACK_APP_TOKEN": sandbox.app_token,
            "HITL_SLACK_ANSWER_AS": "person",
            "HITL_SLACK_CONFIG": str(ROUTES),
            **_login("bot"),
        }
        yield Slack(sandbox.page_url, _SANDBOX_TOUR, EXAMPLES, settings, _NO_PROXY)


@contextmanager
def real_workspace() -> Iterator[Slack]:
    """Takes the tokens, the channel and the approvers from the environment or `.env`, and nothing else."""
    # The bot's own reader, so that a file means the same here as under `hitl-slack run`.
    from hitl_slack_bot.settings import SettingsError, load_settings
    from hitl_slack_bot.settings.sources import gather

    chosen = {name: value for name, value in gather(None).items() if name.startswith(_FOR_A_REAL_WORKSPACE)}
    # This workspace's people have no users in the demo's Airflow, so the bot answers under its own account.
    chosen = {"HITL_SLACK_CHANNEL": "#approvals", **chosen, **_login("answerbot")}
    checked = load_settings(chosen | {"AIRFLOW_HOST": "http://127.0.0.1"})
    if checked.slack_app_token is None:
        raise SettingsError("SLACK_APP_TOKEN is not set: the demo listens on loopback only, so it needs Socket Mode")
    settings = {name: value for name, value in chosen.items() if not name.startswith("SLACK_")} | {
        "SLACK_API_URL": checked.slack_api_url,
        "SLACK_BOT_TOKEN": checked.slack_bot_token.get_secret_value(),
        "SLACK_APP_TOKEN": checked.slack_app_token.get_secret_value(),
    }
    yield Slack("your workspace", _REAL_TOUR, [dag for dag in EXAMPLES if dag not in _NAME_SANDBOX_PEOPLE], settings)


def _login(user: str) -> dict[str, str]:
    return {"AIRFLOW_USERNAME": user, "AIRFLOW_PASSWORD": user}


@contextmanager
def _serving(sandbox: Sandbox) -> Iterator[Sandbox]:
    """In a thread, which leaves the main one free to block on Airflow and to take signals."""
    with asyncio.Runner() as runner, ThreadPoolExecutor(1) as thread:
        loop, stop = runner.get_loop(), asyncio.Event()
        runner.run(sandbox.__aenter__())
        try:
            thread.submit(loop.run_until_complete, stop.wait())
            yield sandbox
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.shutdown()
            runner.run(sandbox.__aexit__())
