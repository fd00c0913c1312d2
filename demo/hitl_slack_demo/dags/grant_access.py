"""Several choices at once, from one assigned person."""

from datetime import timedelta

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import DAG

from hitl_slack import SlackHITLNotifier

with DAG("grant_access", tags=["data"]):
    HITLOperator(
        task_id="choose_datasets",
        subject="Which datasets may the forecasting team read?",
        body="Access lasts 90 days. `customers` holds personal data.",
        options=["orders", "inventory", "returns", "customers"],
        multiple=True,
        # An id is a username under the simple auth manager, and the user's number under FAB.
        assigned_users=[{"id": "approver", "name": "approver"}],
        response_timeout=timedelta(days=3),
        notifiers=[SlackHITLNotifier(channel="#approvals")],
    )
