"""Loaded by the FAB Airflow, where `approver` is user 4, and by the shared one."""

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG

with DAG("guarded"):
    ApprovalOperator(task_id="open", subject="Anyone who may?")
    ApprovalOperator(
        task_id="assigned",
        subject="The approver alone?",
        assigned_users=[{"id": "approver", "name": "approver"}, {"id": "4", "name": "approver"}],
    )
