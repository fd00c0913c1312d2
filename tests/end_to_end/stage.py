"""A sandbox, its people and its bots, beside a real Airflow."""

import asyncio
import json
from functools import partial

import httpx

from hitl_slack_demo.sandbox import default
from tests.support.bot_process import BotProcess

PATIENCE = 120
ENDED = ["Open in Airflow"]


def fail_open_runs(airflow, only=None):
    headers = {"Authorization": f"Bearer {airflow.token('admin')}"}
    with httpx.Client(base_url=f"{airflow.url}/api/v2/dags", headers=headers, timeout=60, trust_env=False) as api:
        listed = api.get("~/dagRuns", params={"state": ["queued", "running"], "limit": 100}).raise_for_status()
        for run in listed.json()["dag_runs"]:
            # No URL can name a run whose id has a slash.
            if only in (None, run["dag_run_id"]) and "/" not in run["dag_run_id"]:
                api.patch(f"{run['dag_id']}/dagRuns/{run['dag_run_id']}", json={"state": "failed"}).raise_for_status()


class Threaded:
    """Makes the driver's blocking calls awaitable, since the sandbox must go on serving meanwhile."""

    def __init__(self, blocking):
        self.blocking = blocking

    def __getattr__(self, name):
        found = getattr(self.blocking, name)
        return partial(asyncio.to_thread, found) if callable(found) else found


class Run(Threaded):
    def task(self, task_id, map_index=-1):
        return Task(self.blocking.task(task_id, map_index))


class Task(Threaded):
    async def result(self):
        await self.wait_for_state("success")
        return await self.xcom()


class Stage:
    def __init__(self, airflow, sandbox, folder):
        self.airflow, self.sandbox, self.folder = airflow, sandbox, folder
        self.slack = sandbox.workspace
        self.approver = sandbox.person(default.APPROVER)
        self.second_approver = sandbox.person(default.SECOND_APPROVER)
        self.requester = sandbox.person(default.REQUESTER)
        self.viewer = sandbox.person(default.VIEWER)
        self.bots, self.runs = [], []

    @property
    def bot(self):
        return self.bots[0]

    async def start_bot(self, airflow_url, routes, **settings):
        self.bots.append(bot := BotProcess(self.folder, self.sandbox, airflow_url, routes, **settings))
        await bot.start()
        return bot

    async def trigger(self, dag_id, **conf):
        self.runs.append(run := Run(await asyncio.to_thread(self.airflow.trigger, dag_id, conf)))
        return run

    def close(self):
        for bot in self.bots:
            bot.kill()

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE):
                while not (value := condition()):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
        except TimeoutError:
            messages = "\n".join(f"{each.text[-300:]!r} {each.buttons}" for each in self.messages())
            logs = "\n".join(bot.output[-3000:] for bot in self.bots)
            raise AssertionError(f"Gave up waiting. Slack has:\n{messages}\nThe bots logged:\n{logs}") from None
        return value

    async def serves(self, path, words):
        async with asyncio.timeout(PATIENCE):
            while words not in (reply := await self.bot.get(path)).text:  # noqa: ASYNC110
                await asyncio.sleep(0.2)
        return reply

    def messages(self):
        found = (message for channel in self.slack.channels.values() for message in channel.by_ts.values())
        return sorted(found, key=lambda message: message.ts)

    def cards(self, task):
        index = f" [{task.map_index}]" if task.map_index >= 0 else ""
        origin = f"{task.dag_id} › {task.task_id}{index} · {task.run_id}"
        return [message for message in self.messages() if origin in message.text]

    async def card(self, task, nth=0):
        return (await self.until(lambda: self.cards(task)[nth:]))[0]

    async def closes(self, card, saying):
        await self.until(lambda: saying in card.text)
        assert [label for label in card.buttons if label not in ("Show all", "Open the log")] == ENDED

    async def told(self, person, words):
        """The first private message to them that has these words."""
        return (await self.until(lambda: [each for each in person.private_messages if words in each.text]))[0]

    async def open_form(self, person, card, label):
        self.slack.modals[person.id].clear()
        await person.click(card, label)
        return await person.wait_for_modal(PATIENCE)

    async def audit(self, *filters):
        return json.loads(await self.bot.command("audit", "--format=json", *filters))

    def refused_calls(self):
        return [(call.method, call.error) for call in self.slack.calls if call.error]

    def errors(self):
        return [line for bot in self.bots for line in bot.logs() if line["level"] in ("error", "critical")]
