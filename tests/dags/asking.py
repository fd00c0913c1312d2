"""Requests that tests shape through the run's conf."""

from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import ApprovalOperator, HITLBranchOperator, HITLOperator
from airflow.sdk import DAG, Param

from hitl_slack import SlackHITLNotifier

CHANNEL = "{{ dag_run.conf.get('channel', '#approvals') }}"

with DAG("approval"):
    ApprovalOperator(
        task_id="ask",
        subject="{{ dag_run.conf.get('subject', 'Go ahead?') }}",
        body="{{ dag_run.conf.get('body', '') }} (try {{ ti.try_number }})",
        notifiers=[SlackHITLNotifier(CHANNEL, mention="{{ dag_run.conf.get('mention', '') }}")],
    ) >> EmptyOperator(task_id="after")

with DAG("timeouts"):
    for task_id, defaults in (("with_default", "Approve"), ("without_default", None)):
        ApprovalOperator(
            task_id=task_id,
            subject=f"Time out {task_id}?",
            defaults=defaults,
            response_timeout=timedelta(seconds=15),
            notifiers=[SlackHITLNotifier(CHANNEL)],
        )

with DAG("two_notifiers", params={"region": Param("eu", type="string")}):
    HITLOperator(
        task_id="ask",
        subject="Use hunter2-secret in {{ dag_run.conf.get('region', 'eu') }}?",
        body="The key is hunter2-secret.",
        options=["Yes", "No"],
        defaults="No",
        multiple=True,
        params={
            "key": Param("hunter2-secret", type="string", format="password"),
            "limits": Param({2: 1.0, 10: ("é", None)}),
            "bare": 3,
        },
        assigned_users=[{"id": "second-approver", "name": "second"}, {"id": "approver", "name": "first"}],
        response_timeout=timedelta(hours=1),
        notifiers=[
            SlackHITLNotifier("{{ var.value.approvals_channel }}", approvers=[]),
            SlackHITLNotifier("#finance", slack_conn_id="no_such_connection", approvals=2, link_only=True),
        ],
    )

with DAG("broken_branch"):
    HITLBranchOperator(
        task_id="ask", subject="Which way?", options=["left", "nowhere"], notifiers=[SlackHITLNotifier(CHANNEL)]
    ) >> EmptyOperator(task_id="left")
