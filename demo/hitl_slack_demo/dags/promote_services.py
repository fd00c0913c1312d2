"""A mapped task: one request for each service."""

from datetime import timedelta

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG

from hitl_slack import SlackHITLNotifier

with DAG("promote_services", tags=["deploys"]):
    ApprovalOperator.partial(
        task_id="promote",
        response_timeout=timedelta(hours=8),
        notifiers=[SlackHITLNotifier(channel="#deploys", approvers="@release-managers", confirm=True)],
    ).expand(subject=[f"Promote {service} to production?" for service in ("search 5.2", "billing 1.9")])
