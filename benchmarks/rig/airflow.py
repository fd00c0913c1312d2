"""A real Airflow API server on PostgreSQL, from a cached dump that holds one real request to copy."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from hitl_slack_demo.airflow_install import cache_folder
from hitl_slack_demo.local_airflow import LocalAirflow
from tests.support.postgres import Postgres, binaries

IN_AIRFLOW = Path(__file__).parents[1] / "in_airflow"
DAG_ID = "release"
COPIED_TABLES = ("dag_run", "task_instance", "hitl_detail")


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def database_of(airflow: LocalAirflow) -> str:
    return str(airflow.database_url).replace("+psycopg2", "")


@contextmanager
def api_server(postgres: Postgres, version: str) -> Iterator[LocalAirflow]:
    """Runs with no scheduler, which would trip over the copied rows and take a core."""
    url, dump = postgres.new_database(), cache_folder() / f"benchmark-{version}.dump"
    is_cached = dump.exists()
    if is_cached:
        subprocess.run([binaries() / "pg_restore", "--single-transaction", "--dbname", url, dump], check=True)
    database = url.replace("://", "+psycopg2://")
    settings = {"version": version, "database_url": database, "dags": [IN_AIRFLOW / "dags"], "progress": progress}
    with LocalAirflow(components=["api-server"] if is_cached else None, **settings) as airflow:
        if not is_cached:
            _ask_once(airflow, postgres)
            part = dump.with_suffix(f".{os.getpid()}")
            subprocess.run([binaries() / "pg_dump", "--format=custom", "--file", part, url], check=True)
            part.replace(dump)
        yield airflow


def _ask_once(airflow: LocalAirflow, postgres: Postgres) -> None:
    progress("Making the request that is copied (once)")
    headers = {"Authorization": f"Bearer {airflow.token('requester')}"}
    runs = f"{airflow.url}/api/v2/dags/{DAG_ID}/dagRuns"
    httpx.post(runs, json={"logical_date": None}, headers=headers, timeout=60, trust_env=False).raise_for_status()
    waiting = "SELECT id FROM task_instance WHERE state IN ('awaiting_input', 'deferred')"
    airflow.wait_for(lambda: postgres.sql(waiting, database_of(airflow)), "the request to wait")
    airflow.stop("scheduler", "dag-processor", "triggerer")
    kept = "".join(f"CREATE TABLE original.{table} AS TABLE {table};" for table in COPIED_TABLES)
    postgres.sql(f"CREATE SCHEMA original; {kept} TRUNCATE dag_run CASCADE", database_of(airflow))
