"""What the plugin adds to an answer: `python -m benchmarks.guard`.

Two API servers share one PostgreSQL, one with the plugin and one without, and take the same answer in turns.
"""

import time
from operator import sub
from statistics import median

import httpx
import psycopg

from hitl_slack.decision import DECISION_KEY
from hitl_slack.protocol import PEOPLE_KEY
from hitl_slack_bot.features.guard import publish_routes
from hitl_slack_demo.processes import free_port
from tests.notifiers.guard_checks import Gate, voter
from tests.support.airflow import RELEASE, TEST_DAGS, VERSION, DrivenAirflow
from tests.support.postgres import Postgres

WARM_UP, SAMPLES = 20, 150
CASES = {
    "The bot's answer, for two people": ("two", "answerbot", {PEOPLE_KEY: [voter("one"), voter("two")]}),
    "An answer in Airflow, with no rule": ("exempt", "approver", {}),
    "An answer in Airflow that keeps self_approval": ("not_self", "approver", {}),
}


class TwoServers(DrivenAirflow):
    def start_plain_server(self) -> str:
        port = free_port()
        self.env = {"AIRFLOW__HITL_SLACK__BOT_USER": "", "AIRFLOW__API__PORT": str(port)}
        self._spawn("plain-server", "-m", "airflow", "api-server")
        return f"http://127.0.0.1:{port}"


def measure(gate: Gate, plain: str, database: psycopg.Connection) -> None:
    waiting, xcoms = gate.task("two").state(), "xcom_v2" if RELEASE >= (3, 4) else "xcom"
    # Connecting is tried again until the second server listens.
    with httpx.Client(transport=httpx.HTTPTransport(retries=10), timeout=60, trust_env=False) as client:
        for name, (task, user, extra) in CASES.items():
            body, login = {"chosen_options": ["Approve"], **extra}, {"Authorization": f"Bearer {gate.token(user)}"}
            taken: dict[str, list[float]] = {plain: [], gate.airflow.url: []}
            for server in [*taken] * (WARM_UP + SAMPLES):
                database.execute("UPDATE hitl_detail SET responded_at = NULL, responded_by = NULL")
                database.execute("UPDATE task_instance SET state = %s WHERE task_id = %s", [waiting, task])
                database.execute(f"DELETE FROM {xcoms} WHERE key = %s", [DECISION_KEY])
                began = time.perf_counter()
                client.patch(server + gate.path(task), json=body, headers=login).raise_for_status()
                taken[server].append(time.perf_counter() - began)
            without, guarded = (each[WARM_UP:] for each in taken.values())
            added = median(map(sub, guarded, without))
            print(f"{name}: {median(without) * 1e3:.1f} ms, and {added * 1e3:.1f} ms more with the plugin")


if __name__ == "__main__":
    with Postgres() as postgres:
        url = postgres.new_database()
        options = {"database_url": url.replace("://", "+psycopg2://"), "dags": [TEST_DAGS / "guarded"]}
        with TwoServers(version=VERSION, **options) as airflow, psycopg.connect(url, autocommit=True) as connection:
            gate = Gate(airflow)
            gate.as_bot(publish_routes)
            airflow.stop("scheduler", "dag-processor", "triggerer")
            measure(gate, airflow.start_plain_server(), connection)
