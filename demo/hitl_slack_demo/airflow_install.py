"""One Python environment for each version of Airflow, and a way for it to import our package."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

from uv import find_uv_bin

import hitl_slack

DEFAULT_VERSION = "3.3.2"
AI_PROVIDER = "apache-airflow-providers-common-ai"

_OVERRIDES = "overrides.txt"

Progress = Callable[[str], None]


class AirflowError(RuntimeError):
    """Airflow could not be installed or started, or did not do what was awaited."""


def cache_folder() -> Path:
    if chosen := os.environ.get("HITL_SLACK_DEMO_HOME"):
        return Path(chosen).expanduser().resolve()
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "notifiers" / "hitl_slack").is_dir():
        return checkout / ".airflow"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "airflow-hitl-slack"


def release(version: str) -> tuple[int, int]:
    try:
        major, minor, _ = version.split(".")
        return int(major), int(minor)
    except ValueError:
        raise AirflowError(f"{version!r} is not an Airflow version: write one such as {DEFAULT_VERSION}") from None


@contextmanager
def lock(path: Path, progress: Progress, waiting: str) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(waiting)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def install(version: str = DEFAULT_VERSION, *, fab: bool = False, progress: Progress = print) -> Path:
    """The environment's folder. Installs only what is not there yet."""
    core_only = release(version) >= (3, 4)
    requirements = [
        f"apache-airflow{'-core' if core_only else ''}=={version}",
        "apache-airflow-providers-standard",
        "asyncpg",
        "psycopg2-binary",
        "slack-sdk",
        *(["apache-airflow-providers-fab"] if fab else []),
        # Airflow 3.2 sets no upper bounds on these, and its API server does not start with the newest.
        *(["fastapi<0.137", "cadwyn<8"] if release(version) == (3, 2) else []),
    ]
    folder = cache_folder() / (f"{version}-fab" if fab else version)
    folder.parent.mkdir(parents=True, exist_ok=True)
    receipt, wanted = folder / "installed.txt", "\n".join([str(folder), *requirements])
    with lock(folder.parent / "install.lock", progress, "Waiting for another install of Airflow"):
        if not ((folder / "bin" / "python").exists() and receipt.exists() and receipt.read_text() == wanted):
            progress(f"Installing Airflow {version} (once)")
            shutil.rmtree(folder, ignore_errors=True)
            _uv("venv", "--python", sys.executable, str(folder))
            # The providers ask for the umbrella package, which would pull in another version's core.
            (folder / _OVERRIDES).write_text("apache-airflow ; sys_platform == 'never'" if core_only else "")
            _pip_install(folder, requirements)
            receipt.write_text(wanted)
        # Added in place, with a receipt of its own, since an Airflow may be running from the folder.
        if has_ai_provider(version) and not (folder / AI_PROVIDER).exists():
            progress("Installing Airflow's common-ai provider (once)")
            _pip_install(folder, [*requirements, AI_PROVIDER])
            (folder / AI_PROVIDER).touch()
    return folder


def has_ai_provider(version: str) -> bool:
    return release(version) >= (3, 3)


def expose_package(folder: Path) -> None:
    """Fill a folder for Airflow's PYTHONPATH: a link to the running `hitl_slack`, and the plugin's entry point."""
    shutil.rmtree(folder, ignore_errors=True)
    ours = distribution("airflow-hitl-slack")
    metadata = folder / f"airflow_hitl_slack-{ours.version}.dist-info"
    metadata.mkdir(parents=True)
    for name in ("METADATA", "entry_points.txt"):
        (metadata / name).write_text(ours.read_text(name) or "", encoding="utf-8")
    (folder / "hitl_slack").symlink_to(Path(hitl_slack.__file__).resolve().parent)


def _pip_install(folder: Path, requirements: list[str]) -> None:
    _uv("pip", "install", "--python", str(folder), "--override", _OVERRIDES, *requirements, cwd=folder)


def _uv(*arguments: str, cwd: Path | None = None) -> None:
    done = subprocess.run([find_uv_bin(), *arguments], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise AirflowError(f"Airflow could not be installed:\n{done.stderr.strip()}")
