"""A real `hitl-slack run`, talking to a sandbox.

async with BotProcess(folder, sandbox, airflow.url, routes=toml, HITL_SLACK_LOG_LEVEL="debug") as bot:
    await bot.logged("leading")
"""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import httpx

from hitl_slack_demo.processes import Process, free_port

COMMAND = Path(sys.executable).with_name("hitl-slack")


class BotProcess:
    """Settings go by their names in the environment, and None unsets one. Bots in one folder share its SQLite file."""

    def __init__(self, folder, sandbox, airflow_url, routes="", **settings):
        self.folder, self.port = Path(folder), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / f"routes-{self.port}.toml"
        config.write_text(routes)
        usual = {
            "PATH": os.defpath,
            "SLACK_API_URL": sandbox.api_url,
            "SLACK_BOT_TOKEN": sandbox.bot_token,
            "SLACK_APP_TOKEN": sandbox.app_token,
            "AIRFLOW_HOST": airflow_url,
            "AIRFLOW_USERNAME": "answerbot",
            "AIRFLOW_PASSWORD": "answerbot",
            "HITL_SLACK_CONFIG": config if routes else None,
            "HITL_SLACK_BIND": "127.0.0.1",
            "HITL_SLACK_PORT": self.port,
        }
        self.environment = {name: str(value) for name, value in (usual | settings).items() if value is not None}
        assert "SLACK_API_URL" in self.environment, "without it the bot would call the real Slack"
        self._process = None

    async def __aenter__(self):
        try:
            await self.start()
        except BaseException:
            self.kill()
            raise
        return self

    async def __aexit__(self, *_):
        self.kill()

    def spawn(self):
        """Starts it, or starts it again with an empty log, and does not wait."""
        self.kill()
        log = self.folder / f"bot-{self.port}.log"
        log.unlink(missing_ok=True)
        self._process = Process([COMMAND, "run"], self.environment, log)
        self._log = log

    async def start(self):
        """Returns once it takes clicks."""
        self.spawn()
        async with asyncio.timeout(90):
            while True:
                assert self.running, f"the bot stopped:\n{self.output}"
                try:
                    _, writer = await asyncio.open_connection("127.0.0.1", self.port)
                except ConnectionError:
                    await asyncio.sleep(0.05)
                else:
                    return writer.close()

    @property
    def pid(self):
        return self._process.child.pid

    @property
    def running(self):
        return self._process is not None and self._process.child.poll() is None

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def logs(self, event=None):
        lines = [json.loads(line) for line in self.output.split("\n")[:-1]]
        return [line for line in lines if event in (None, line["event"])]

    async def logged(self, event, timeout=60):
        try:
            async with asyncio.timeout(timeout):
                while not (lines := self.logs(event)):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise AssertionError(f"the bot never logged {event!r}:\n{self.output[-4000:]}") from None
        return lines[0]

    async def get(self, path):
        async with httpx.AsyncClient(trust_env=False, timeout=30) as client:
            return await client.get(self.url + path)

    async def command(self, *arguments):
        """What another `hitl-slack` command prints, given the same settings."""
        child = await asyncio.create_subprocess_exec(
            COMMAND, *arguments, env=self.environment, cwd=self.folder, stdout=asyncio.subprocess.PIPE
        )
        printed, _ = await child.communicate()
        assert child.returncode == 0, printed
        return printed.decode()

    async def exit_code(self, timeout=60):
        return await asyncio.to_thread(self._process.child.wait, timeout)

    def terminate(self):
        self._process.child.send_signal(signal.SIGTERM)

    def freeze(self):
        self._process.child.send_signal(signal.SIGSTOP)

    def wake(self):
        self._process.child.send_signal(signal.SIGCONT)

    def kill(self):
        if self._process:
            self._process.child.kill()
            self._process.kill()
            self._process = None
