"""The requests that tests/sources/test_contract.py also puts to the fake Airflow."""

from datetime import timedelta

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, BaseNotifier, Param


class LeaveHandoff(BaseNotifier):
    def notify(self, context):
        context["ti"].xcom_push("hitl_slack", {"list": [1, None], "text": "2"})


KINDS = {
    "plain": {"notifiers": [LeaveHandoff()]},
    "form": {"params": {"count": Param(1, type="integer")}},
    "assigned": {"assigned_users": [{"id": "approver", "name": "approver"}]},
    "default": {"defaults": "Approve", "execution_timeout": timedelta(seconds=15)},
    "timeout": {"execution_timeout": timedelta(seconds=15)},
}

for kind, arguments in KINDS.items():
    with DAG(f"contract_{kind}", tags=["contract"]):
        ApprovalOperator(task_id="approve", subject="Try {{ ti.try_number }}", **arguments)
