"""`hitl-slack run` with many deployments."""

from contextlib import AsyncExitStack

import psutil

from tests.end_to_end.relay import Relay
from tests.support.bot_process import BotProcess
from tests.support.fake_airflow import HOST, FakeAirflow

ROUTES = '[[route]]\nchannel = "#approvals"\napprovers = ["everyone"]'


async def waiting_airflow(stack):
    airflow = FakeAirflow()
    airflow.add_user("answerbot")
    airflow.ask()
    return await stack.enter_async_context(Relay(HOST, airflow.transport))


async def megabytes_with(others, sandbox, folder):
    async with AsyncExitStack() as stack:
        main, settings = await waiting_airflow(stack), {}
        for number in range(others):
            login = {"HOST": (await waiting_airflow(stack)).url, "USERNAME": "bot", "PASSWORD": "bot"}
            settings |= {f"HITL_SLACK_AIRFLOW__TEAM{number}__{name}": value for name, value in login.items()}
        bot = await stack.enter_async_context(BotProcess(folder, sandbox, main.url, ROUTES, **settings))
        await sandbox.until(lambda: len(bot.logs("request taken up")) == others + 1, timeout=60)
        return psutil.Process(bot.pid).memory_info().rss / 1e6


async def test_twenty_more_deployments_add_under_50_mb(sandbox, tmp_path):
    alone = await megabytes_with(0, sandbox, tmp_path / "one")
    together = await megabytes_with(20, sandbox, tmp_path / "many")
    assert together - alone < 50, (alone, together)


async def test_a_deployment_that_refuses_the_login_does_not_stop_the_start(sandbox, tmp_path):
    async with AsyncExitStack() as stack:
        main, other = await waiting_airflow(stack), await waiting_airflow(stack)
        login = {"HOST": other.url, "USERNAME": "bot", "PASSWORD": "not-the-password"}
        settings = {f"HITL_SLACK_AIRFLOW__STAGING__{name}": value for name, value in login.items()}
        bot = await stack.enter_async_context(BotProcess(tmp_path, sandbox, main.url, ROUTES, **settings))
        await bot.logged("request taken up")
        failure = await bot.logged("watch failed")
        assert failure["airflow"] == "staging" and "HITL_SLACK_AIRFLOW__STAGING__PASSWORD" in failure["error"]
        assert (await bot.get("/readyz")).status_code == 200 and "not-the-password" not in bot.output
