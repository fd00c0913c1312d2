"""A timeout that takes the default, and a callback that sees how it ended."""

from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import DAG

from hitl_slack import SlackHITLNotifier


def log_decision(context: Any) -> None:
    answer = context["ti"].xcom_pull(task_ids="choose_size")
    who = answer["responded_by_user"]["name"] if answer["responded_by_user"] else "the timeout"
    print(f"{answer['chosen_options'][0]}, chosen by {who}")


with DAG("scale_cluster", tags=["deploys"]):
    HITLOperator(
        task_id="choose_size",
        subject="How many workers for tonight's backfill?",
        body="Last night, 8 workers took 3 h 40 min.",
        options=["4 workers", "8 workers", "16 workers"],
        defaults="8 workers",
        response_timeout=timedelta(minutes=2),
        on_success_callback=log_decision,
        notifiers=[SlackHITLNotifier(channel="#deploys")],
    )
