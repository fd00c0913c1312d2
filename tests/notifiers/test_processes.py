import os
import subprocess
import sys

import psutil

from hitl_slack_demo.processes import Process, restarting


def test_killing_a_process_ends_a_child_in_a_group_of_its_own(tmp_path):
    os.mkfifo(pipe := tmp_path / "pid")
    code = f"""
import os, pathlib, signal
if not os.fork():
    os.setpgid(0, 0)
    pathlib.Path({str(pipe)!r}).write_text(str(os.getpid()))
signal.pause()
"""
    process = Process([sys.executable, "-c", code], os.environ, tmp_path / "log")
    grandchild = psutil.Process(int(pipe.read_text()))

    process.kill()

    assert not grandchild.is_running() or grandchild.status() == psutil.STATUS_ZOMBIE


def test_a_process_ends_when_its_parent_is_killed(tmp_path):
    os.mkfifo(pipe := tmp_path / "alive")
    code = f"""
import os, pathlib, signal
from hitl_slack_demo.processes import Process
child = Process(["sh", "-c", "exec sleep 900 > alive"], os.environ, pathlib.Path({str(tmp_path)!r}, "log"))
signal.pause()
"""
    with subprocess.Popen([sys.executable, "-c", code]) as parent, pipe.open() as held_open_by_the_child:
        parent.kill()

        assert held_open_by_the_child.read() == ""


def test_a_restarting_command_runs_again_after_it_exits(tmp_path):
    os.mkfifo(pipe := tmp_path / "again")
    script = "if [ -e ran ]; then echo second > again; else touch ran; exit 1; fi"
    process = Process(restarting(["sh", "-c", script]), os.environ, tmp_path / "log")
    try:
        assert pipe.read_text() == "second\n"
    finally:
        process.kill()
