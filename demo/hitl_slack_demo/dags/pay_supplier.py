"""A payment that a manager confirms first. Finance then signs it, and above a threshold so does Security."""

from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, task

from hitl_slack import SlackHITLNotifier

THRESHOLD = 10_000

with DAG("pay_supplier", tags=["finance"]):

    @task
    def signers(dag_run: Any = None) -> list[dict[str, Any]]:
        finance = {"name": "Finance", "approvers": ["@release-managers"]}
        security = {"name": "Security", "approvers": ["security@example.com"], "deputies": ["deputy@example.com"]}
        return [finance, security] if dag_run.conf.get("amount", 48_200) > THRESHOLD else [finance]

    @task
    def pay(ti: Any = None) -> list[str]:
        decision = ti.xcom_pull(task_ids="approve", key="hitl_slack_decision")
        return [f"{person['part']}: {person['airflow_user']}" for person in decision["people"]]

    manager = ApprovalOperator(
        task_id="manager",
        subject="Was the work on invoice {{ dag_run.conf.get('invoice', 'INV-2041') }} delivered?",
        response_timeout=timedelta(days=2),
        notifiers=[SlackHITLNotifier(channel="#finance")],
    )
    parts = signers()
    approve = ApprovalOperator(
        task_id="approve",
        subject="Pay invoice {{ dag_run.conf.get('invoice', 'INV-2041') }} "
        "for ${{ '{:,}'.format(dag_run.conf.get('amount', 48200)) }}?",
        body="Quarterly warehouse lease. The amount **matches** the purchase order; the bank details are unchanged.",
        response_timeout=timedelta(days=2),
        notifiers=[SlackHITLNotifier(channel="#finance", sign_off=parts)],
    )
    [manager, parts] >> approve >> pay()
