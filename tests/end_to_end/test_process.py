"""The bot as a process: how it starts, refuses to start and reports on itself. The fake Airflow is enough here."""

import pytest

from hitl_slack_demo.sandbox import NotAcknowledged, Sandbox
from tests.end_to_end.relay import Relay
from tests.end_to_end.stage import Stage
from tests.support.bot_process import BotProcess
from tests.support.fake_airflow import HOST, FakeAirflow

ROUTES = '[[route]]\nchannel = "#approvals"\napprovers = ["everyone"]'


@pytest.fixture
async def stage(tmp_path):
    airflow = FakeAirflow("3.4.1")
    airflow.add_user("answerbot")
    async with Sandbox() as sandbox, Relay(HOST, airflow.transport) as relay:
        airflow.url = relay.url
        stage = Stage(airflow, sandbox, tmp_path)
        yield stage
        stage.close()


async def approves(stage):
    task = stage.airflow.ask()
    await stage.approver.click(card := await stage.card(task.path), "Approve")
    await stage.closes(card, "Approved by")
    assert task.answer.options == ("Approve",)


async def test_a_wrong_setting_stops_it_with_one_line_that_names_the_setting(stage):
    slips = {
        "SLACK_BOT_TOKEN": "xoxb-mistaken",
        "SLACK_APP_TOKEN": "xapp-mistaken",
        "AIRFLOW_PASSWORD": "mistaken",
        "AIRFLOW_HOST": None,
        "HITL_SLACK_CHANEL": "#approvals",
        "HITL_SLACK_DATABASE_URL": f"sqlite:///{stage.folder}",
        "HITL_SLACK_PORT": stage.sandbox.port,
    }
    for name, value in slips.items():
        stage.bots.append(BotProcess(stage.folder / name, stage.sandbox, stage.airflow.url, ROUTES, **{name: value}))
        stage.bots[-1].spawn()
    for name, bot in zip(slips, stage.bots, strict=True):
        assert await bot.exit_code() == 1
        assert len(bot.output.splitlines()) == 1, bot.output
        assert name in bot.output and "mistaken" not in bot.output


async def test_it_renews_an_expired_login_and_ignores_another_apps_client_id(stage):
    bot = await stage.start_bot(stage.airflow.url, ROUTES, SLACK_CLIENT_ID="1.2", SLACK_CLIENT_SECRET="unrelated")
    await approves(stage)
    stage.airflow.expire_logins()
    await approves(stage)
    assert stage.airflow.counts["login"] == 2

    bot.terminate()
    assert await bot.exit_code(timeout=10) == 0
    assert [line for line in bot.logs() if line["level"] != "info"] == []


async def test_http_mode_takes_only_what_slack_signed(stage):
    sandbox = stage.sandbox
    bot = await stage.start_bot(
        stage.airflow.url, ROUTES, SLACK_APP_TOKEN=None, SLACK_SIGNING_SECRET=sandbox.signing_secret
    )
    sandbox.request_url = f"{bot.url}/slack/events"
    await approves(stage)

    card = await stage.card(stage.airflow.ask().path)
    sandbox.signing_secret = "another app's secret"
    with pytest.raises(NotAcknowledged, match="401"):
        await stage.approver.click(card, "Approve")
    assert [record["result"] for record in await stage.audit()] == ["answered"]
    assert sandbox.sockets.opened == 0


async def test_it_waits_for_an_airflow_that_is_down_and_reports_on_itself(stage):
    stage.airflow.down = True
    bot = await stage.start_bot(stage.airflow.url, ROUTES)
    assert (await bot.get("/healthz")).status_code == 200
    ready = await bot.get("/readyz")
    assert (ready.status_code, ready.json()) == (503, {"slack": True, "airflow": False, "database": True})

    stage.airflow.down = False
    await stage.card(stage.airflow.ask().path)
    assert (await stage.serves("/readyz", '"airflow": true')).status_code == 200
    metrics = (await bot.get("/metrics")).text.splitlines()
    assert {"hitl_slack_leader 1.0", 'hitl_slack_waiting_requests{airflow=""} 1.0'} <= set(metrics)
