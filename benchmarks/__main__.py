"""Runs the sections, and prints each one's table as it ends."""

import asyncio
import sys
import time
import traceback
from contextlib import aclosing, nullcontext
from importlib import import_module
from pathlib import Path

import click

from benchmarks import report
from benchmarks.rig.airflow import api_server, progress
from benchmarks.rig.stage import Rig
from hitl_slack_demo.airflow_install import DEFAULT_VERSION
from tests.support.postgres import MISSING, Postgres, binaries

SECTIONS = ("clicks", "burst", "posting", "backlog", "scale", "start", "airflow_side", "mapped", "wide", "wider")
WITHOUT_AIRFLOW = ("audit",)
SECTIONS += WITHOUT_AIRFLOW


@click.command("python -m benchmarks")
@click.option("--only", metavar="A,B", default=",".join(SECTIONS), help=f"Of: {', '.join(SECTIONS)}.")
@click.option("--quick", is_flag=True, help="A tenth of the sizes and few samples, to check that it runs.")
@click.option("--json", "json_file", type=click.Path(dir_okay=False, path_type=Path), help="Also write every sample.")
@click.option("--seed", default=1, show_default=True, help="For the random inputs and pauses.")
@click.option("--airflow", "version", default=DEFAULT_VERSION, show_default=True, envvar="AIRFLOW_VERSION")
def main(only: str, quick: bool, json_file: Path | None, seed: int, version: str) -> None:
    """Measure the bot on a real Airflow and the Slack sandbox. Exits with 1 if a section fails, not for a miss."""
    names = [name.strip().lower() for name in only.split(",")]
    if unknown := [name for name in names if name not in SECTIONS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(SECTIONS)}", param_hint="--only")
    if binaries() is None:
        raise click.ClickException(MISSING)
    setting, results = report.machine(), []
    needs_airflow = any(name not in WITHOUT_AIRFLOW for name in names)
    with (
        Postgres(durable=True) as postgres,
        api_server(postgres, version) if needs_airflow else nullcontext() as airflow,
    ):
        setting |= {
            "Airflow": f"{version}, one API worker, on PostgreSQL" if airflow else "none",
            "PostgreSQL": postgres.sql("SHOW server_version").split()[0],
            "Slack": "the sandbox, with its rate limits on; everything shares this machine",
            "Run": f"seed {seed}" + (", **quick: the sizes are not those that the goals are for**" if quick else ""),
        }
        print(report.heading(setting), flush=True)
        for name in names:
            progress(f"Measuring: {name}")
            results.append(asyncio.run(_measure(name, Rig(postgres, airflow, quick, seed))))
            print(report.as_markdown(results[-1]), flush=True)
            if json_file:
                json_file.write_text(report.as_json(setting, results), encoding="utf-8")
    sys.exit(any(result.failure for result in results))


async def _measure(name: str, rig: Rig) -> report.Result:
    section = import_module(f"benchmarks.sections.{name}")
    result, began = report.Result(name, section.__doc__ or ""), time.monotonic()
    try:
        async with aclosing(section.measure(rig)) as figures:
            async for figure in figures:
                result.figures.append(figure)
    except Exception as error:
        traceback.print_exc()
        result.failure = repr(error)
    result.seconds = time.monotonic() - began
    return result


if __name__ == "__main__":
    main()
