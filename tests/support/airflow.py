"""Real Airflows for tests."""

import os
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from hitl_slack_demo.airflow_install import DEFAULT_VERSION, has_ai_provider, release
from hitl_slack_demo.local_airflow import AI_EXAMPLE_DAGS, COMPONENTS, EXAMPLE_DAGS, LocalAirflow
from hitl_slack_demo.processes import free_port
from tests.support.postgres import Postgres, binaries

VERSION = os.environ.get("AIRFLOW_VERSION") or DEFAULT_VERSION
RELEASE = release(VERSION)
TEST_DAGS = Path(__file__).parents[1] / "dags"
AI_DAGS = (AI_EXAMPLE_DAGS, TEST_DAGS.with_name("ai_dags")) if has_ai_provider(VERSION) else ()
PARTNER_API_KEY = "sk-live.4f9a.c2"
OVERRIDE = {"AIRFLOW__HITL_SLACK__OVERRIDE_USERS": "nobody, admin"}


@contextmanager
def sturdiest_database():
    """A URL for Airflow, or None for SQLite, on which overlapping writes can fail before 3.4."""
    if binaries() is None:
        yield None
        return
    with Postgres() as server:
        yield server.new_database().replace("://", "+psycopg2://")


class DrivenAirflow(LocalAirflow):
    @cached_property
    def driver(self):
        # The official client takes seconds to import, which tests with no Airflow should not pay.
        from tests.support.airflow_driver import AirflowDriver

        return AirflowDriver(self)

    def trigger(self, dag_id, conf=None, **options):
        return self.driver.trigger(dag_id, conf, **options)


class SharedAirflow(DrivenAirflow):
    """Its notifiers post to whatever listens on `slack_port`: start a sandbox there."""

    def __init__(self, database_url):
        self.slack_port = free_port()
        super().__init__(
            version=VERSION,
            database_url=database_url,
            dags=(EXAMPLE_DAGS, TEST_DAGS, *AI_DAGS),
            components=list(COMPONENTS),
            slack_api_url=f"http://127.0.0.1:{self.slack_port}/api/",
            slack_token="xoxb-sandbox",
            env={
                "AIRFLOW_VAR_APPROVALS_CHANNEL": " Deploys ",
                "AIRFLOW_VAR_PARTNER_API_KEY": PARTNER_API_KEY,
                **OVERRIDE,
                "AIRFLOW__SCHEDULER__ALLOWED_RUN_ID_PATTERN": ".+",
            },
        )
