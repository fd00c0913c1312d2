"""A branch: the answer picks which task runs next."""

from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import HITLBranchOperator
from airflow.sdk import DAG

from hitl_slack import SlackHITLNotifier

BRANCHES = {"Load the rest": "load_rest", "Quarantine the file": "quarantine", "Fetch it again": "fetch_again"}

with DAG("handle_bad_rows", tags=["data"]):
    decide = HITLBranchOperator(
        task_id="decide",
        subject="312 of 48,900 rows failed validation. What now?",
        body="In `orders.csv`:\n\n- 298 have no `customer_id`\n- 14 have a negative `quantity`",
        options=list(BRANCHES),
        options_mapping=BRANCHES,
        response_timeout=timedelta(hours=8),
        notifiers=[SlackHITLNotifier(channel="#approvals")],
    )
    decide >> [EmptyOperator(task_id=task_id) for task_id in BRANCHES.values()]
