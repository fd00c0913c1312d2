"""The real `hitl-slack` command on a stage."""

import asyncio
import math
import time

import aiohttp
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.figures import require
from benchmarks.rig.environments import bot_command
from benchmarks.rig.inputs import CHANNELS
from benchmarks.rig.prepared import prepare
from benchmarks.rig.stage import Stage
from hitl_slack_bot.settings import load_settings
from hitl_slack_demo.processes import free_port

_ROUTE = '[[route]]\ntasks = "approve_{0}"\nchannel = "#team-{0}"\napprovers = ["@release-managers"]\n'
_PAGE = 100
_IDLE_SHARE_OF_A_CORE = 0.1


class Product:
    def __init__(self, stage: Stage, *, http: bool = False, postgres: bool = False, **settings: str) -> None:
        self._stage = stage
        self._command = bot_command()
        self._port = free_port()
        self.peak_memory = 0.0
        routes = stage.folder / "routes.toml"
        routes.write_text("".join(map(_ROUTE.format, range(CHANNELS))))
        database = stage.rig.postgres.new_database() if postgres else f"sqlite:///{stage.folder}/bot.db"
        self._environment = stage.environment | settings
        self._environment |= {
            "HITL_SLACK_CONFIG": str(routes),
            "HITL_SLACK_DATABASE_URL": database,
            "HITL_SLACK_BIND": "127.0.0.1",
            "HITL_SLACK_PORT": str(self._port),
        }
        if http:
            del self._environment["SLACK_APP_TOKEN"]
            self._environment["SLACK_SIGNING_SECRET"] = stage.sandbox.signing_secret
            stage.sandbox.request_url = f"http://127.0.0.1:{self._port}/slack/events"

    def spawn(self) -> None:
        self._process = psutil.Process(self._stage.spawn([self._command, "run"], self._environment).child.pid)

    async def start(self, *, audited: int = 0) -> "Product":
        """Starts the bot with a card for every waiting request. Returns once its start-up work is done."""
        stage = self._stage
        await prepare(load_settings(self._environment), stage.workspace, stage.waiting, audited)
        self.spawn()
        await stage.eventually(self._has_settled, "the bot to settle", 600)
        is_in_step = await self.gauge("waiting_requests") == len(stage.waiting)
        has_written = stage.workspace.calls_to("chat.postMessage", "chat.update")
        require(is_in_step and not has_written, "the prepared database is not what the bot would have stored")
        return self

    @property
    def memory(self) -> float:
        """The bot's resident memory, in MB."""
        return self._process.memory_info().rss / 1e6

    async def gauge(self, name: str) -> float:
        async with aiohttp.request("GET", f"http://127.0.0.1:{self._port}/metrics", raise_for_status=True) as reply:
            families = text_string_to_metric_families(await reply.text())
        return next(family.samples[0].value for family in families if family.name == f"hitl_slack_{name}")

    async def command(self, *arguments: str) -> tuple[float, str]:
        """Gives how long the command took, and what it printed."""
        began, pipe = time.time(), asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            self._command, *arguments, env=self._environment, cwd=self._stage.folder, stdout=pipe, stderr=pipe
        )
        printed, complaints = await child.communicate()
        took = time.time() - began
        require(child.returncode == 0, f"hitl-slack {arguments[0]} failed: {(printed + complaints).decode()[-2_000:]}")
        return took, printed.decode()

    async def _has_settled(self) -> bool:
        stage = self._stage
        self.peak_memory = max(self.peak_memory, self.memory)
        pages = sum(call.url.query.get("limit") == str(_PAGE) and call.ended < math.inf for call in stage.proxy.calls)
        if pages < max(len(stage.waiting) / _PAGE, 1):
            return False
        self._process.cpu_percent()
        await asyncio.sleep(0.5)
        return self._process.cpu_percent() / 100 < _IDLE_SHARE_OF_A_CORE
