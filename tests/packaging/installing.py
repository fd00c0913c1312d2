"""Environments outside the checkout, filled as a user would fill them."""

import os
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(find_uv_bin(), *arguments)


def without_settings():
    ours = ("SLACK_", "AIRFLOW", "HITL_SLACK_", "PYTHONPATH")
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(ours)}


class Environment:
    def __init__(self, folder, *requirements):
        self.python = folder / "bin" / "python"
        self.command = folder / "bin" / "hitl-slack"
        uv("venv", "--python", sys.executable, folder)
        self.install(*requirements)

    def install(self, *requirements):
        uv("pip", "install", "--python", self.python, *requirements)

    def versions(self):
        return dict(line.split("==") for line in uv("pip", "list", "--python", self.python, "--format=freeze").split())
