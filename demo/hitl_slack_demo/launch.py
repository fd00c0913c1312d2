"""`hitl-slack demo`: a real Airflow, the bot and a Slack, until Ctrl-C."""

import math
import os
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import httpx

from hitl_slack_demo.airflow_install import AirflowError
from hitl_slack_demo.local_airflow import AI_EXAMPLE_DAGS, EXAMPLE_DAGS, LocalAirflow
from hitl_slack_demo.processes import Process, free_port
from hitl_slack_demo.workspaces import Slack, real_workspace, sandbox_workspace

RUN_ID = "demo"

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_READY = """
The demo is running. Cards appear as their tasks begin to wait.

  Slack    {slack.page}
  Airflow  {airflow}
  Logins   admin, approver, second-approver, requester, viewer (each password is the name)
  Logs     {logs}

{slack.tour}

Trigger a DAG in Airflow to be asked again. Ctrl-C stops everything."""

_say = partial(print, flush=True)


class BotStopped(Exception):
    pass


def launch(real_slack: bool) -> None:
    try:
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            for signum in _STOP_SIGNALS:
                signal.signal(signum, _interrupt)
            try:
                _run(stack, real_slack)
            finally:
                _ignore_signals()
    except (AirflowError, BotStopped) as error:
        sys.exit(f"Error: {error}")
    _say("\nThe demo has stopped.")


def _run(stack: ExitStack, real_slack: bool) -> None:
    slack = stack.enter_context(real_workspace() if real_slack else sandbox_workspace())
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hitl-slack-demo-")))
    airflow = LocalAirflow(
        home=folder / "airflow",
        dags=(AI_EXAMPLE_DAGS, EXAMPLE_DAGS),
        slack_api_url=slack.bot_settings["SLACK_API_URL"],
        slack_token=slack.bot_settings["SLACK_BOT_TOKEN"],
        env=slack.network,
        progress=_say,
    )
    stack.enter_context(airflow)

    _say("Starting the bot")
    port = free_port()
    # The bot runs in an empty folder, so it finds no .env.
    command = [sys.executable, "-m", "hitl_slack_bot", "run"]
    bot = Process(command, bot_environment(slack, airflow.url, port), folder / "bot.log")
    stack.callback(bot.kill)
    airflow.wait_for(lambda: _check_alive(bot) and _is_ready(port), "the bot to connect")

    _say("Triggering the example DAGs")
    _trigger_examples(airflow, slack)
    _say(_READY.format(slack=slack, airflow=airflow.url, logs=folder))
    airflow.wait_for(lambda: not _check_alive(bot), timeout=math.inf)


def bot_environment(slack: Slack, airflow_url: str, port: int) -> dict[str, str]:
    # The bot reads names in any letter case.
    settings = ("SLACK_", "AIRFLOW_", "HITL_SLACK_")
    return {
        **{name: value for name, value in os.environ.items() if not name.strip().upper().startswith(settings)},
        **slack.network,
        **slack.bot_settings,
        "AIRFLOW_HOST": airflow_url,
        "HITL_SLACK_BIND": "127.0.0.1",
        "HITL_SLACK_PORT": str(port),
        "no_proxy": "127.0.0.1",
    }


def _trigger_examples(airflow: LocalAirflow, slack: Slack) -> None:
    # The official client takes seconds to import, which would delay the first line of progress.
    import airflow_client.client as api

    runs = api.DagRunApi(api.ApiClient(api.Configuration(host=airflow.url, access_token=airflow.token("requester"))))
    for dag_id in slack.examples:
        # The client's reply models fit only its own version of Airflow.
        reply = runs.trigger_dag_run_without_preload_content(
            dag_id, api.TriggerDAGRunPostBody(dag_run_id=RUN_ID, logical_date=None, conf={})
        )
        if reply.status != 200:
            raise AirflowError(f"Airflow did not start {dag_id}: HTTP {reply.status}")


def _check_alive(bot: Process) -> bool:
    if bot.child.poll() is not None:
        raise BotStopped(f"The bot stopped:\n{bot.last_words()}")
    return True


def _is_ready(port: int) -> bool:
    try:
        return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _interrupt(*_: object) -> None:
    _ignore_signals()
    raise KeyboardInterrupt


def _ignore_signals() -> None:
    """A second Ctrl-C must not cut the clean-up short."""
    for signum in _STOP_SIGNALS:
        signal.signal(signum, signal.SIG_IGN)
