"""The bot runs from an environment of its own, installed as a user would."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from benchmarks.figures import require
from hitl_slack_demo.airflow_install import cache_folder


@cache
def install(name: str, *requirement: str) -> Path:
    """Gives the environment's `bin`."""
    folder = cache_folder() / f"benchmark-{name}"
    for arguments in (
        ["venv", "--allow-existing", "--python", sys.executable, folder],
        ["pip", "install", "--compile-bytecode", "--python", folder, *requirement],
    ):
        done = subprocess.run([find_uv_bin(), *arguments], capture_output=True, text=True)
        require(done.returncode == 0, f"the {name} could not be installed: {done.stderr.strip()}")
    return folder / "bin"


def bot_command() -> Path:
    checkout = Path(__file__).parents[2]
    return install("bot", "--reinstall-package", "airflow-hitl-slack", f"{checkout}[bot]") / "hitl-slack"
