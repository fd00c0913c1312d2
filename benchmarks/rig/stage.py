"""One measurement's world: fresh rows in Airflow, a fresh sandbox, and the processes that talk to them."""

import asyncio
import gc
import math
import os
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import asyncpg

from benchmarks.figures import Unsound, require
from benchmarks.rig.airflow import database_of
from benchmarks.rig.inputs import CHANNELS, Ask, Inputs
from benchmarks.rig.proxy import Proxy
from benchmarks.rig.rows import Rows
from hitl_slack_demo.local_airflow import LocalAirflow
from hitl_slack_demo.processes import Process
from hitl_slack_demo.sandbox import Message, Sandbox, default_workspace
from hitl_slack_demo.sandbox.default import APPROVER
from tests.support.postgres import Postgres

T = TypeVar("T")


@dataclass
class Rig:
    postgres: Postgres
    airflow: LocalAirflow
    quick: bool
    seed: int

    def __post_init__(self) -> None:
        self.inputs = Inputs(self.seed)

    def size(self, full: int) -> int:
        return max(full // 10, 3) if self.quick else full

    async def pause(self, about: float) -> None:
        """A pause of random length, so that samples do not fall in step with anyone's polling."""
        await asyncio.sleep(about * self.inputs.random.uniform(0.5, 1.5))

    @asynccontextmanager
    async def stage(self, waiting: Sequence[Ask] = ()) -> AsyncIterator["Stage"]:
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hitl-slack-benchmark-")))
            rows = Rows(await stack.enter_async_context(asyncpg.create_pool(database_of(self.airflow), min_size=2)))
            await rows.reset(waiting)
            scheduler = asyncio.create_task(rows.finish_answered_tasks())
            stack.callback(scheduler.cancel)
            sandbox = await stack.enter_async_context(Sandbox(default_workspace(rate_limits=True)))
            await stack.enter_async_context((proxy := Proxy(self.airflow.url)).serving())
            stack.callback(gc.unfreeze)
            stage = Stage(self, waiting, rows, sandbox, proxy, folder)
            stack.callback(stage.stop)
            yield stage
            stage.check()
            require(not scheduler.done(), "the scheduler's stand-in stopped")


class Stage:
    def __init__(self, rig: Rig, waiting: Sequence[Ask], rows: Rows, sandbox: Sandbox, proxy: Proxy, folder: Path):
        self.rig = rig
        self.waiting = waiting
        self.rows = rows
        self.sandbox = sandbox
        self.proxy = proxy
        self.folder = folder
        self.workspace = sandbox.workspace
        self.approver = sandbox.person(APPROVER)
        self._processes: list[Process] = []
        for team in range(CHANNELS):
            self.workspace.add_channel(f"team-{team}")

    @property
    def environment(self) -> dict[str, str]:
        """None of the user's own variables, whose tokens or proxy could lead to a real service."""
        return {
            "PATH": os.defpath,
            "SLACK_API_URL": self.sandbox.api_url,
            "SLACK_BOT_TOKEN": self.sandbox.bot_token,
            "SLACK_APP_TOKEN": self.sandbox.app_token,
            "AIRFLOW_HOST": self.proxy.url,
            "AIRFLOW_USERNAME": "answerbot",
            "AIRFLOW_PASSWORD": "answerbot",
        }

    def spawn(self, command: Sequence[str | Path], environment: Mapping[str, str]) -> Process:
        # Otherwise garbage collection of the sandbox's thousands of cards would count against whoever is timed.
        gc.freeze()
        self._processes.append(Process(command, environment, self.folder / f"{time.time_ns()}.log"))
        return self._processes[-1]

    def stop(self) -> None:
        while self._processes:
            self._processes.pop().kill()

    def check(self) -> None:
        for process in self._processes:
            log = process.log.read_text(errors="replace")
            is_well = process.child.poll() is None and "Traceback" not in log and '"level": "error"' not in log
            require(is_well, f"a process stopped or logged an error:\n{process.last_words()}")
        refused = {
            (call.method, call.error) for call in self.workspace.calls if call.error not in (None, "ratelimited")
        }
        require(not refused, f"the sandbox refused calls: {refused}")

    def delay(self, seconds: float) -> None:
        self.proxy.delay = self.workspace.delay = seconds

    def card(self, ask: Ask) -> Message | None:
        return next((each for each in self.sandbox.messages(ask.channel) if ask.subject in each.fallback), None)

    async def until(self, condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
        """Waits for a condition in Slack, which is noticed at once."""
        return await self._within(self.sandbox.until(condition, timeout), what)

    async def eventually(self, condition: Callable[[], Awaitable[object]], what: str, timeout: float = 300) -> None:
        """Waits for any other condition, checking it four times a second."""

        async def poll() -> None:
            while not await condition():
                self.check()
                await asyncio.sleep(0.25)

        await self._within(asyncio.wait_for(poll(), timeout), what)

    async def _within(self, waiting: Awaitable[T], what: str) -> T:
        try:
            return await waiting
        except TimeoutError:
            logs = "\n".join(process.last_words() for process in self._processes)
            raise Unsound(f"gave up waiting for {what}\n{logs}") from None

    async def require_answers(self, expected: Sequence[tuple[Ask, str]]) -> float:
        """Waits until Airflow holds exactly these, each from one PATCH. Gives the time at which the last ended."""
        wanted = {ask.id: [option] for ask, option in expected}

        def patches() -> list[float]:
            return [call.ended for call in self.proxy.calls if call.method == "PATCH"]

        async def has_them_all() -> bool:
            stored = len(await self.rows.answers())
            return stored >= len(wanted) and math.inf not in patches()

        await self.eventually(has_them_all, f"Airflow to hold {len(wanted)} answers")
        require(await self.rows.answers() == wanted, "Airflow holds other answers than were given")
        require(len(patches()) == len(wanted), f"{len(patches())} answers were sent for {len(wanted)} requests")
        return max(patches())
