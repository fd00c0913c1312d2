"""The ways to get a token for Airflow."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import ClassVar

from hitl_slack_bot.sources.airflow.errors import AirflowMisconfigured, AirflowUnavailable
from hitl_slack_bot.sources.airflow.http import Http

COMMAND_DEADLINE = 30.0


@dataclass(frozen=True)
class FixedToken:
    token: str = field(repr=False)
    setting: ClassVar[str] = "AIRFLOW_API_TOKEN"

    async def fetch(self, http: Http) -> str:
        return self.token


@dataclass(frozen=True)
class TokenFile:
    path: Path
    setting: ClassVar[str] = "AIRFLOW_API_TOKEN_FILE"

    async def fetch(self, http: Http) -> str:
        try:
            return await asyncio.to_thread(self.path.read_text, "utf-8-sig", "replace")
        except OSError as error:
            raise AirflowUnavailable(f"{self.setting}: cannot read {self.path}: {error.strerror}") from None


@dataclass(frozen=True)
class Password:
    username: str
    password: str = field(repr=False)
    setting: ClassVar[str] = "AIRFLOW_USERNAME and AIRFLOW_PASSWORD"

    async def fetch(self, http: Http) -> str:
        reply = await http.send("POST", "/auth/token", body={"username": self.username, "password": self.password})
        if reply.body and isinstance(token := reply.body.get("access_token"), str):
            return token
        if reply.status in (400, 401, 403) and reply.detail:
            raise AirflowMisconfigured(f"Airflow refused the login of {self.username!r}: check {self.setting}")
        if reply.status in (404, 405) and reply.body is not None:
            raise AirflowMisconfigured(
                f"{http.host} has no password login: check that AIRFLOW_HOST is the base URL of Airflow 3.1 or later, "
                "or use AIRFLOW_API_TOKEN"
            )
        raise reply.unavailable("log in")


@dataclass(frozen=True)
class PasswordFiles:
    """A username and password that are read again for each login."""

    read: Callable[[], Password] = field(repr=False)
    setting: ClassVar[str] = Password.setting

    async def fetch(self, http: Http) -> str:
        return await self.read().fetch(http)


@dataclass(frozen=True)
class TokenCommand:
    """Neither its arguments nor its output is ever shown: both can hold secrets."""

    arguments: tuple[str, ...] = field(repr=False)
    setting: ClassVar[str] = "AIRFLOW_API_TOKEN_COMMAND"

    async def fetch(self, http: Http) -> str:
        try:
            process = await asyncio.create_subprocess_exec(*self.arguments, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
        except OSError as error:
            raise AirflowMisconfigured(
                f"{self.setting} cannot be started ({error.strerror}): give a program and its arguments"
            ) from None
        try:
            async with asyncio.timeout(COMMAND_DEADLINE):
                output, _ = await process.communicate()
        except TimeoutError:
            raise AirflowUnavailable(
                f"{self.setting} did not end within {COMMAND_DEADLINE:g} s: run it by hand to see why"
            ) from None
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            raise AirflowUnavailable(f"{self.setting} exited with {process.returncode}: run it by hand to see why")
        return output.decode("utf-8-sig", "replace")


Credentials = FixedToken | TokenFile | Password | PasswordFiles | TokenCommand
