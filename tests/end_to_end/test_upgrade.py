"""The released bot leaves open cards, a vote and a click, and today's takes over. Airflow keeps the old notifier."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hitl_slack_demo.sandbox import Sandbox
from tests.end_to_end.stage import ENDED, Stage, fail_open_runs
from tests.support.databases import database_url, postgres_url, sqlite_url  # noqa: F401

RELEASE = "5d64465"
"""0.1.0: schema 0001, hand-off 1, and cards that name only their attempt."""

ROUTE = '[[route]]\ndags = "released_notifier"\nchannel = "#approvals"\napprovers = ["@release-managers"]\n'
LINK_ONLY_ROUTE = f'{ROUTE}tasks = "hidden"\nlink_only = true\n'
OPEN = ["Approve", "Reject", *ENDED]
SINGLE = ("plain", "voted", "hidden", "clicked", "taken_over")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A folder with the release's `bot` and `notifiers`."""
    command = ["git", "archive", RELEASE, "bot", "notifiers"]
    root = next(folder for folder in Path(__file__).parents if (folder / "pyproject.toml").exists())
    try:
        archive = subprocess.run(command, cwd=root, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        if os.environ.get("CI"):
            raise
        pytest.skip(f"needs git, and a clone that has commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    which = [sys.executable, "-c", "import hitl_slack_bot; print(hitl_slack_bot.__file__)"]
    assert subprocess.check_output(which, env=first_on_path(folder), text=True).startswith(str(folder))
    return folder


def first_on_path(release):
    return {"PYTHONPATH": f"{release / 'bot'}{os.pathsep}{release / 'notifiers'}"}


class Upgrade(Stage):
    async def use_the_release(self, release, database):
        """Runs the released bot until each request has its card and one has a vote. It sends Airflow no answer."""
        self.run = await self.trigger("released_notifier", notifiers=str(release / "notifiers"))
        self.tasks = {name: self.run.task(name) for name in SINGLE}
        self.tasks |= {"north": self.run.task("mapped", 0), "south": self.run.task("mapped", 1)}
        settings = {"HITL_SLACK_DATABASE_URL": database, "HITL_SLACK_HOLD": 600, **first_on_path(release)}
        await self.start_bot(self.airflow.url, LINK_ONLY_ROUTE + ROUTE, **settings)
        self.posted = {name: await self.card(task) for name, task in self.tasks.items()}
        self.parent = await self.until(
            lambda: next((each for each in self.messages() if "2 waiting" in each.text), None)
        )
        [entry] = (await self.tasks["taken_over"].xcom("hitl_slack"))["notifiers"]
        assert entry["message"]["ts"] == self.posted["taken_over"].ts

        await self.approver.click(self.posted["voted"], "Approve")
        await self.until(lambda: "1 of 2" in self.posted["voted"].text)

    async def upgrade(self, database):
        """The same restart drops the `link_only` route, which leaves its task to the laxer one."""
        self.bot.terminate()
        assert await self.bot.exit_code() == 0
        self.left = self.messages()
        self.as_left = {message: message.copy() for message in self.left}
        for task in self.tasks.values():
            await task.wait_until_answerable()
        await self.start_bot(self.airflow.url, ROUTE, HITL_SLACK_DATABASE_URL=database, HITL_SLACK_HOLD=0)

    async def click_as_left(self, person, message, label):
        """Presses the button that the release drew, whether or not the message has been redrawn since."""
        await person.click(self.as_left[message], label)

    async def ends(self, name, saying, option="Approve"):
        await self.closes(self.posted[name], saying)
        assert (await self.tasks[name].request())["chosen_options"] == [option]

    async def ends_with_nothing_doubled_or_shown(self):
        assert self.posted["hidden"].buttons == ENDED
        await self.tasks["hidden"].answer("Approve")
        await self.ends("hidden", "Approved by approver in Airflow")
        assert "The body of hidden" not in str(self.slack.calls)
        assert self.messages() == self.left
        assert (self.errors(), self.refused_calls()) == ([], [])


@pytest.fixture
async def stage(release, airflow, tmp_path):
    await asyncio.to_thread(fail_open_runs, airflow)
    async with Sandbox(port=airflow.slack_port) as sandbox:
        stage = Upgrade(airflow, sandbox, tmp_path)
        try:
            yield stage
        finally:
            await asyncio.to_thread(stage.close)
            await asyncio.to_thread(fail_open_runs, airflow)


async def test_cards_a_vote_and_a_click_outlive_the_upgrade(stage, release, database_url):  # noqa: F811
    await stage.use_the_release(release, database_url)
    cards = stage.posted
    await stage.approver.click(cards["clicked"], "Approve")
    await stage.until(lambda: "Checking and sending" in cards["clicked"].text)

    await stage.upgrade(database_url)

    await stage.ends("clicked", "Approved by @U0APPROVER in Slack")
    assert "1 of 2" in cards["voted"].text
    await stage.click_as_left(stage.second_approver, cards["voted"], "Approve too")
    await stage.click_as_left(stage.approver, cards["plain"], "Reject")
    await stage.click_as_left(stage.approver, cards["taken_over"], "Approve")
    await stage.click_as_left(stage.approver, stage.parent, "Approve all")
    await stage.approver.wait_for_modal(60)
    await stage.approver.submit()
    await stage.ends("voted", "Approved by @U0APPROVER, @U0SECOND in Slack")
    await stage.ends("plain", "Rejected by @U0APPROVER in Slack", "Reject")
    for name in ("taken_over", "north", "south"):
        await stage.ends(name, "Approved by @U0APPROVER in Slack")
    await stage.closes(stage.parent, "2 approved")
    stage.left.append(await stage.told(stage.approver, "2 of 2"))
    await stage.ends_with_nothing_doubled_or_shown()
    audit = json.loads(await stage.bots[-1].command("audit", "--format=json"))
    assert sorted(record["result"] for record in audit) == ["answered"] * len(cards) + ["voted"]


async def test_with_a_lost_database_the_released_cards_are_found_again(stage, release, tmp_path):
    await stage.use_the_release(release, f"sqlite:///{tmp_path}/lost.db")
    cards = stage.posted

    await stage.upgrade(f"sqlite:///{tmp_path}/new.db")

    # The vote went with the database.
    await stage.until(lambda: cards["voted"].buttons == OPEN)
    await stage.until(lambda: all(card.blocks != stage.as_left[card].blocks for card in cards.values()))
    for name in ("plain", "taken_over", "north"):
        await stage.click_as_left(stage.approver, cards[name], "Approve")
        await stage.ends(name, "Approved by @U0APPROVER in Slack")
    await stage.until(lambda: "1 waiting · 1 approved" in stage.parent.text)
    await stage.ends_with_nothing_doubled_or_shown()
