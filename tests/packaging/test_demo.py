"""`hitl-slack demo`, installed outside the checkout. Each test has an Airflow of its own."""

import asyncio
import re
import signal
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.async_api import expect

from hitl_slack_demo.airflow_install import cache_folder
from hitl_slack_demo.launch import RUN_ID
from hitl_slack_demo.sandbox.default import APPROVER
from tests.packaging.installing import without_settings
from tests.support.airflow import DrivenAirflow
from tests.support.browser import browser_page, find_chromium

pytestmark = pytest.mark.airflow

PATIENCE = 180
READY = "Ctrl-C stops everything"


class Demo:
    def __init__(self, process):
        self.process = process
        self.output = ""

    async def says(self, words):
        while words not in self.output:
            line = await self.process.stdout.readline()
            assert line, self.output
            self.output += line.decode()

    def address(self, name):
        return re.search(rf"{name} +(http\S+)", self.output)[1]

    def task(self, dag_id, task_id, run_id=RUN_ID):
        from tests.support.airflow_driver import Task

        return Task(self.airflow().driver, dag_id, run_id, task_id)

    def airflow(self):
        return DrivenAirflow(port=urlsplit(self.address("Airflow")).port)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    async def ends(self):
        self.output += (await self.process.stdout.read()).decode()
        assert "Traceback" not in self.output
        return await self.process.wait()


@asynccontextmanager
async def demo_in(folder, *command, env=None):
    env = without_settings() | {"HITL_SLACK_DEMO_HOME": str(cache_folder())} | (env or {})
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=env, **pipes)
    try:
        yield Demo(process)
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while True:
            if value := await asyncio.to_thread(condition):
                return value
            await asyncio.sleep(0.3)


async def end_of(task):
    await eventually(lambda: task.state() in ("success", "skipped", "failed", "upstream_failed"))
    return task.state()


def living(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def card(page, run_id, subject):
    return page.get_by_role("article").filter(has_text=subject).filter(has_text=f"· {run_id} ·")


async def test_clicks_on_the_page_drive_airflow_and_ctrl_c_leaves_nothing(install, sandbox, dotenv, tmp_path):
    find_chromium()
    async with demo_in(tmp_path, install("wheel", "demo").command, "demo", env=dotenv) as demo:
        await demo.says(READY)

        async with browser_page(demo.address("Slack")) as page:
            page.set_default_timeout(PATIENCE * 1000)
            approved, rejected = (card(page, run_id, "weekly sales report") for run_id in (RUN_ID, "second"))
            await approved.get_by_role("button", name="Approve").click()
            demo.airflow().trigger("publish_report", run_id="second")
            await rejected.get_by_role("button", name="Reject").click()

            await page.get_by_role("link", name="deploys").click()
            await page.get_by_role("button", name="Respond…").click()
            form = page.get_by_role("dialog")
            await form.get_by_label("Share of traffic").fill("25")
            await form.get_by_label("Note for the changelog").fill("Slowly")
            await form.get_by_role("button", name="Start rollout").click()

            assert await end_of(demo.task("publish_report", "publish")) == "success"
            assert demo.task("publish_report", "publish").xcom() == "Published, approved by approver"
            assert await end_of(demo.task("publish_report", "publish", "second")) == "skipped"
            assert await end_of(demo.task("plan_rollout", "roll_out")) == "success"
            values = {"region": "eu-west", "traffic": 25, "auto_rollback": True, "start_on": None, "note": "Slowly"}
            assert demo.task("plan_rollout", "roll_out").xcom() == values

            await page.get_by_role("link", name="approvals").click()
            await expect(approved).to_contain_text("Approved by @Approver", timeout=PATIENCE * 1000)
            await expect(rejected).to_contain_text("Rejected by @Approver", timeout=PATIENCE * 1000)

        started = demo.descendants()
        demo.process.send_signal(signal.SIGINT)
        assert await demo.ends() == 0

    assert started and living(started) == []
    assert sandbox.workspace.calls == [], "the workspace in .env and the environment was not asked for"


async def test_the_flag_picks_the_workspace_in_dotenv_and_a_dead_bot_is_reported(install, sandbox, dotenv, tmp_path):
    async with demo_in(tmp_path, install("git", "demo").command, "demo", "--real-slack") as demo:
        await demo.says(READY)
        [posted] = await sandbox.until(
            lambda: [each for each in sandbox.messages("#approvals") if "Drop 3 tables" in each.text], PATIENCE
        )
        await sandbox.person(APPROVER).click(posted, "Approve")
        assert await end_of(demo.task("drop_old_tables", "drop")) == "success"

        started = demo.descendants()
        [bot] = [each for each in psutil.Process(demo.process.pid).children() if "hitl_slack_bot" in each.cmdline()]
        bot.kill()
        assert await demo.ends() == 1

    assert "Error: The bot stopped" in demo.output
    assert living(started) == []


async def test_sigterm_while_airflow_starts_leaves_nothing(install, tmp_path):
    async with demo_in(tmp_path, install("wheel", "demo").command, "demo") as demo:
        await demo.says("Starting Airflow")
        started = await eventually(demo.descendants)
        demo.process.terminate()
        assert await demo.ends() == 0

    assert living(started) == []


async def test_the_flag_with_no_tokens_names_what_is_missing_before_anything_starts(install, sandbox, tmp_path):
    command = install("wheel", "demo").command
    async with demo_in(tmp_path, command, "demo", "--real-slack", env={"SLACK_API_URL": sandbox.api_url}) as demo:
        assert await demo.ends() == 1

    assert "SLACK_BOT_TOKEN is not set" in demo.output
    assert "Starting Airflow" not in demo.output
