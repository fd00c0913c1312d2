"""One bot and two real Airflows of different versions."""

import asyncio
import json

import pytest

from hitl_slack_demo.airflow_install import DEFAULT_VERSION
from hitl_slack_demo.sandbox import Sandbox
from tests.end_to_end.stage import Run, Stage
from tests.support.airflow import VERSION, DrivenAirflow

ROUTES = """
[[route]]
dags = "lane_0"
channel = "#approvals"
approvers = ["@release-managers"]

[people.staging]
"approver@example.com" = "approver"
"""
DAG = """
from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG

with DAG("lane_0"):
    ApprovalOperator(task_id="ask", subject="Restart the importer?")
"""


@pytest.fixture
def staging(quiet_airflow, tmp_path):
    (dags := tmp_path / "dags").mkdir()
    (dags / "lane.py").write_text(DAG)
    version = DEFAULT_VERSION if VERSION == "3.1.8" else "3.1.8"
    with DrivenAirflow(version=version, dags=(dags,), exclusive=False) as airflow:
        yield airflow


async def test_the_same_run_is_answered_apart_in_each_and_an_outage_of_one_stops_nothing(
    quiet_airflow, staging, tmp_path
):
    logins = {"HOST": staging.url, "USERNAME": "bot", "PASSWORD": "bot", "ANSWER_AS": "person"}
    settings = {f"HITL_SLACK_AIRFLOW__STAGING__{name}": value for name, value in logins.items()}
    in_prod, in_staging = [
        Run(await asyncio.to_thread(airflow.trigger, "lane_0", run_id="in-both")).task("ask")
        for airflow in (quiet_airflow, staging)
    ]
    async with Sandbox(port=quiet_airflow.slack_port) as sandbox:
        stage = Stage(quiet_airflow, sandbox, tmp_path)
        try:
            bot = await stage.start_bot(quiet_airflow.url, ROUTES, HITL_SLACK_NAME="prod", **settings)
            await stage.card(in_prod, nth=1)
            prod_card, staging_card = sorted(stage.cards(in_prod), key=lambda card: card.text)
            assert prod_card.text.startswith("[prod] Restart") and staging_card.text.startswith("[staging] Restart")
            assert "Waiting for you: 2" in (await stage.approver.open_home()).text
            listed = json.loads(await bot.command("status", "--format=json"))
            assert sorted(each["airflow"] for each in listed if each["run_id"] == "in-both") == ["prod", "staging"]

            await stage.approver.click(staging_card, "Approve")
            await stage.closes(staging_card, "Approved")
            assert (await in_staging.result())["responded_by_user"]["name"] == "approver"
            assert not (await in_prod.request())["responded_at"]

            await asyncio.to_thread(staging.stop)
            bot.terminate()
            await bot.exit_code()
            await bot.start()
            await stage.serves("/readyz", '"airflow": true')
            await stage.serves("/metrics", 'hitl_slack_waiting_requests{airflow="prod"} 1.0')
            await sandbox.connected()
            await stage.second_approver.click(prod_card, "Reject")
            await stage.closes(prod_card, "Rejected")
            assert [(each["deployment"], each["options"]) for each in await stage.audit()] == [
                ("staging", ["Approve"]),
                ("prod", ["Reject"]),
            ]
            assert (stage.errors(), stage.refused_calls()) == ([], [])
        finally:
            await asyncio.to_thread(stage.close)
