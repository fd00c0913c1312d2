"""Child processes that never outlive us."""

import os
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

# We hold the other end of stdin, so it closes however we die, and the watcher then ends its process group.
_DIE_WITH_PARENT = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-'


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def restarting(command: Sequence[str | Path]) -> list[str | Path]:
    return ["sh", "-c", 'while :; do "$@"; sleep 1; done', "sh", *command]


class Process:
    def __init__(self, command: Sequence[str | Path], env: Mapping[str, str], log: Path) -> None:
        self.log = log
        with log.open("ab") as output:
            self.child = subprocess.Popen(
                ["sh", "-c", _DIE_WITH_PARENT, "sh", *command],
                env=env,
                cwd=log.parent,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def last_words(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-25:])

    def kill(self) -> None:
        """End the whole session: Airflow gives each task a process group of its own."""
        while members := self._living_members():
            for member in members:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        self.child.communicate()

    def _living_members(self) -> list[psutil.Process]:
        members = []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if os.getsid(process.pid) == self.child.pid and process.status() != psutil.STATUS_ZOMBIE:
                    members.append(process)
        return members
