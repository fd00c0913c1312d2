import asyncio
import socket

import pytest

from hitl_slack_demo.processes import Process
from hitl_slack_demo.sandbox.default import APPROVER
from tests.packaging.installing import Environment, run, without_settings


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_the_installed_bot_starts_before_airflow_serves_slack_and_stops(
    install, source, sandbox, dotenv, tmp_path
):
    command = install(source, "bot").command
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        airflow = {"AIRFLOW_HOST": f"http://127.0.0.1:{not_listening.getsockname()[1]}", "AIRFLOW_API_TOKEN": "token"}
        bot = Process([command, "run"], without_settings() | airflow, tmp_path / "bot.log")
        try:
            await sandbox.connected(timeout=90)
            home = await sandbox.person(APPROVER).open_home()
            bot.child.terminate()
            status = await asyncio.to_thread(bot.child.wait, 60)
        finally:
            print(bot.last_words())
            bot.kill()

    assert "Nothing" in home.text
    assert status == 0
    assert (tmp_path / "hitl-slack.db").exists()


@pytest.mark.parametrize("version", ["3.1.8", "3.3.2"])
def test_the_bare_package_adds_only_slack_sdk_to_airflow(wheel, version, tmp_path):
    environment = Environment(tmp_path / "venv", f"apache-airflow=={version}")
    before = environment.versions()

    environment.install(wheel)

    after = environment.versions()
    assert after.keys() - before.keys() == {"airflow-hitl-slack", "slack-sdk"}
    assert before.items() <= after.items()
    env = without_settings() | {"AIRFLOW_HOME": str(tmp_path)}
    run(environment.python, "-c", "from hitl_slack import SlackHITLNotifier", env=env, cwd=tmp_path)
