"""A real Airflow on loopback, for the demo, the tests and the benchmarks."""

import json
import os
import secrets
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self, TypeVar

import httpx

from hitl_slack_demo.airflow_install import (
    DEFAULT_VERSION,
    AirflowError,
    Progress,
    expose_package,
    install,
    lock,
    release,
)
from hitl_slack_demo.processes import Process, free_port, restarting

T = TypeVar("T")

EXAMPLE_DAGS = Path(__file__).parent / "dags"
AI_EXAMPLE_DAGS = Path(__file__).parent / "ai_dags"
"""They load only where `has_ai_provider`."""

# Username -> role. Each password is the username. Under FAB the ids count from 1 in this order.
USERS = {
    "admin": "admin",
    "bot": "viewer",
    "answerbot": "user",
    "approver": "user",
    "second-approver": "user",
    "requester": "user",
    "viewer": "viewer",
    "security": "user",
    "deputy": "user",
}

COMPONENTS = {
    "api-server": [],
    "dag-processor": [],
    "scheduler": ["--skip-serve-logs"],
    "triggerer": ["--skip-serve-logs"],
}

_AUTH_MANAGERS = {
    "simple": "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager",
    "fab": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
}

_ADD_FAB_USERS = f"""
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

with get_application_builder() as builder:
    builder.sm.sync_roles()
    for name, role in {USERS!r}.items():
        if not builder.sm.find_user(username=name):
            role = builder.sm.find_role(role.title())
            assert builder.sm.add_user(name, name.title(), "Demo", name + "@example.com", role, name)
"""

_START_TIMEOUT = 240


@dataclass(kw_only=True)
class LocalAirflow:
    """`with LocalAirflow() as airflow:` returns once it serves and, with a DAG processor, knows every DAG."""

    version: str = DEFAULT_VERSION
    home: Path | None = None
    """A folder that is kept afterwards, with Airflow's database. By default a temporary one is used."""
    dags: Sequence[Path] = (EXAMPLE_DAGS,)
    auth: Literal["simple", "fab"] = "simple"
    prefix: str = ""
    database_url: str | None = None
    slack_api_url: str | None = None
    slack_token: str | None = field(default=None, repr=False)
    """Makes the connection `slack_api_default`, which without `slack_api_url` leads to the real Slack."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    components: Sequence[str] | None = None
    """By default all components, less the triggerer from 3.3 on, where waiting for a person does not need one."""
    progress: Progress = print
    port: int = 0
    exclusive: bool = True
    """Waits until no other runs on this machine, as two can starve a small one."""

    def __enter__(self) -> Self:
        self._running: dict[str, Process] = {}
        self.python = install(self.version, fab=self.auth == "fab", progress=self.progress) / "bin" / "python"
        with ExitStack() as stack:
            if self.exclusive:
                one_at_a_time = Path(tempfile.gettempdir()) / "hitl-slack-airflow.lock"
                stack.enter_context(lock(one_at_a_time, self.progress, "Waiting for another local Airflow to stop"))
            home = self.home or stack.enter_context(tempfile.TemporaryDirectory(prefix="hitl-slack-airflow-"))
            self.folder = Path(home).resolve()
            self.port = self.port or free_port()
            self._secret = secrets.token_hex(32)
            stack.callback(self.stop)
            self._prepare_home()
            self._prepare_database()
            self.progress(f"Starting Airflow {self.version}")
            usual = [name for name in COMPONENTS if name != "triggerer" or release(self.version) < (3, 3)]
            self.start(*(usual if self.components is None else self.components))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/{self.prefix.strip('/')}".rstrip("/")

    def token(self, user: str) -> str:
        login = {"username": user, "password": user}
        reply = httpx.post(f"{self.url}/auth/token", json=login, timeout=60, trust_env=False)
        return str(reply.raise_for_status().json()["access_token"])

    def start(self, *components: str) -> None:
        for name in components:
            if name not in self._running:
                self._spawn(name, "-m", "airflow", name, *COMPONENTS[name])
        if "api-server" in self._running:
            self.wait_for(self._is_healthy, "Airflow to start", _START_TIMEOUT)
            if "dag-processor" in components:
                token = self.token("admin")
                self.wait_for(lambda: self._knows_every_dag(token), "Airflow to read the DAGs", _START_TIMEOUT)

    def stop(self, *components: str) -> None:
        """Kill the named components, or all of them."""
        for name in components or list(self._running):
            if process := self._running.get(name):
                process.kill()
                del self._running[name]

    def run_python(self, *arguments: str) -> str:
        """Run Airflow's Python with this instance's settings, and return what it printed."""
        (self.folder / "python.log").unlink(missing_ok=True)
        process = self._spawn("python", *arguments)
        try:
            if process.child.wait(_START_TIMEOUT):
                raise AirflowError(f"A command failed in Airflow's environment:\n{process.last_words()}")
            return process.log.read_text(errors="replace")
        finally:
            self.stop("python")

    def wait_for(self, condition: Callable[[], T | None], what: str = "a condition", timeout: float = 120) -> T:
        """Waits for the condition's first true value. Gives up at once if a component dies."""
        give_up = time.monotonic() + timeout
        while not (value := condition()):
            for name, process in self._running.items():
                if process.child.poll() is not None:
                    raise AirflowError(f"Airflow's {name} stopped:\n{process.last_words()}")
            if time.monotonic() > give_up:
                raise AirflowError(f"Waited {timeout:g} s for {what}. Airflow's logs are in {self.folder}")
            time.sleep(0.3)
        return value

    def _spawn(self, name: str, *arguments: str) -> Process:
        command: list[str | Path] = [self.python, *arguments]
        if name == "triggerer":
            # On 3.1 the triggerer exits if a trigger is cancelled during a call. A deployment would restart it.
            command = restarting(command)
        self._running[name] = Process(command, self._environment(name), self.folder / f"{name}.log")
        return self._running[name]

    def _prepare_home(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        expose_package(self.folder / "packages")
        passwords = json.dumps({name: name for name in USERS})
        (self.folder / "simple_auth_manager_passwords.json.generated").write_text(passwords)

    def _prepare_database(self) -> None:
        if self.database_url:
            self._migrate()
            return
        database = self.folder / "airflow.db"
        blank = self.python.parents[1] / "blank.db"
        if database.exists():
            self._migrate()
        elif blank.exists():
            shutil.copy(blank, database)
        else:
            self._migrate()
            with closing(sqlite3.connect(database)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
            Path(shutil.copy(database, blank.with_suffix(".part"))).replace(blank)

    def _migrate(self) -> None:
        self.progress("Preparing Airflow's database")
        self.run_python("-m", "airflow", "db", "migrate")
        if self.auth == "fab":
            self.run_python("-c", _ADD_FAB_USERS)

    def _environment(self, component: str) -> dict[str, str]:
        # Before 3.4 the API server can wait on a SQLite lock that it holds itself, and only a timeout ends that.
        # It must give up before its workers do, and the other components must outlast it.
        sqlite = f"sqlite:///{self.folder}/airflow.db?timeout={1 if component == 'api-server' else 30}"
        bundles = [
            {
                "name": f"dags-{number}",
                "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle",
                "kwargs": {"path": str(folder.resolve())},
            }
            for number, folder in enumerate(self.dags)
        ]
        settings = {
            "API__BASE_URL": self.url,
            "API__HOST": "127.0.0.1",
            "API__PORT": self.port,
            "API__SECRET_KEY": self._secret,
            "API__WORKERS": 1,
            "API_AUTH__JWT_SECRET": self._secret,
            "CORE__AUTH_MANAGER": _AUTH_MANAGERS[self.auth],
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
            "CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            # Left unset, components that start together each generate their own.
            "CORE__FERNET_KEY": "",
            "CORE__LOAD_EXAMPLES": False,
            "CORE__MAX_ACTIVE_RUNS_PER_DAG": 256,
            "CORE__MAX_ACTIVE_TASKS_PER_DAG": 256,
            "CORE__PARALLELISM": 8,
            "CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in USERS.items()),
            "DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
            "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 600,
            "DAG_PROCESSOR__PARSING_PROCESSES": 4,
            "DATABASE__SQL_ALCHEMY_CONN": self.database_url or sqlite,
            "HITL_SLACK__BOT_USER": "bot,answerbot",
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.5,
            "SCHEDULER__TRIGGER_TIMEOUT_CHECK_INTERVAL": 1,
        }
        # The user's own Airflow settings could point this one at a database that matters.
        env = {key: value for key, value in os.environ.items() if not key.startswith(("AIRFLOW", "HITL_SLACK"))}
        env |= {f"AIRFLOW__{key}": str(value) for key, value in settings.items()}
        env |= {
            "AIRFLOW_CONN_LLM": json.dumps({"conn_type": "pydanticai", "extra": {"model": "test"}}),
            "AIRFLOW_HOME": str(self.folder),
            "PATH": f"{self.python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            "PYTHONPATH": str(self.folder / "packages"),
            "PYTHONDONTWRITEBYTECODE": "",
            "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}".rstrip(","),
        }
        if self.slack_token:
            extra = {"base_url": self.slack_api_url} if self.slack_api_url else {}
            connection = {"conn_type": "slack", "password": self.slack_token, "extra": extra}
            env["AIRFLOW_CONN_SLACK_API_DEFAULT"] = json.dumps(connection)
        return env | dict(self.env)

    def _get(self, path: str, token: str | None = None) -> httpx.Response:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.get(f"{self.url}/api/v2/{path}", headers=headers, timeout=60, trust_env=False)

    def _is_healthy(self) -> bool:
        try:
            health = self._get("monitor/health").raise_for_status().json()
        except httpx.HTTPError:
            return False
        return all(health[name]["status"] == "healthy" for name in ("scheduler", "triggerer") if name in self._running)

    def _knows_every_dag(self, token: str) -> bool:
        for error in self._get("importErrors", token).raise_for_status().json()["import_errors"]:
            raise AirflowError(f"{error['filename']} does not load:\n{error['stack_trace']}")
        known = {Path(dag["fileloc"]) for dag in self._get("dags?limit=100", token).raise_for_status().json()["dags"]}
        return all(file in known for folder in self.dags for file in folder.resolve().rglob("[!_]*.py"))
