"""A real PostgreSQL from the system's binaries, for tests and benchmarks.

with Postgres() as server:
    url = server.new_database()
"""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from hitl_slack_demo.processes import free_port

MISSING = "PostgreSQL's server is not installed (on Debian: apt-get install postgresql)"
# The server refuses to run as root.
_AS_OWNER = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}


def binaries():
    """Debian keeps them off the PATH."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((each.parent for each in installed), key=lambda folder: float(folder.parent.name), default=None)


class Postgres:
    def __init__(self, *, durable=False):
        """`durable` keeps fsync on, as a benchmark should."""
        self._binaries = binaries()
        if self._binaries is None:
            raise RuntimeError(MISSING)
        self._durable = durable
        self._names = count()
        self.port = free_port()

    def __enter__(self):
        self._home = Path(tempfile.mkdtemp(prefix="hitl-slack-postgres-"))
        try:
            if _AS_OWNER:
                shutil.chown(self._home, "postgres", "postgres")
            self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self._home)

    @property
    def running(self):
        return (self._home / "data" / "postmaster.pid").exists()

    def start(self):
        if not self.running:
            options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={'on' if self._durable else 'off'}"
            self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        if self.running:
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def url(self, database, user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty one."""
        name = f"test_{next(self._names)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def sql(self, statement, url=None):
        return self._run("psql", "-XAt", f"--command={statement}", url or self.url("postgres")).strip()

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._binaries / program, *arguments],
            cwd=self._home,
            env={"PGDATA": str(self._home / "data"), "PATH": os.defpath, "LC_ALL": "C"},
            capture_output=True,
            text=True,
            **_AS_OWNER,
        )
        if done.returncode:
            log = self._home / "log"
            raise RuntimeError(f"{program} failed: {done.stderr}{log.read_text()[-2000:] if log.exists() else ''}")
        return done.stdout
