"""A payment that needs two people, neither of whom started the run."""

from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG

from hitl_slack import SlackHITLNotifier

with DAG("pay_supplier", tags=["finance"]):
    approve = ApprovalOperator(
        task_id="approve",
        subject="Pay invoice {{ dag_run.conf.get('invoice', 'INV-2041') }} for $48,200?",
        body="Quarterly warehouse lease. The amount **matches** the purchase order; the bank details are unchanged.",
        response_timeout=timedelta(days=2),
        notifiers=[SlackHITLNotifier(channel="#finance", approvals=2, self_approval=False)],
    )
    approve >> EmptyOperator(task_id="pay")
