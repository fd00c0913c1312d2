"""Requests for tests/end_to_end that the example DAGs lack."""

from _request_kinds import KINDS
from airflow.providers.standard.operators import hitl
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param

from hitl_slack import SlackHITLNotifier

with DAG("request_kinds"):
    for name, kind in KINDS.items():
        getattr(hitl, kind.operator)(
            task_id=name,
            params={key: Param(default, **schema) for key, (default, schema) in kind.params.items()},
            notifiers=[SlackHITLNotifier("#approvals")],
            **{"subject": name, **kind.asks},
        )

with DAG("refund"):
    hitl.ApprovalOperator(
        task_id="ask",
        subject="Refund {{ ti.try_number * 100 }} euros?",
        params={"reference": Param("", type="string")},
        notifiers=[SlackHITLNotifier("#approvals")],
    )

with DAG("several_options"):
    hitl.HITLOperator(task_id="ask", subject="Which queue?", options=["Fast", "Cheap", "Safe"])

with DAG("assigned_to_the_bot"):
    hitl.ApprovalOperator(task_id="ask", subject="Rotate?", assigned_users=[{"id": "answerbot", "name": "answerbot"}])

# With no notifier, only the bot whose route names a lane takes up its requests.
for number in range(12):
    with DAG(f"lane_{number}"):
        hitl.ApprovalOperator(task_id="ask", subject="Restart the importer?")

with DAG("failing_rollout"):
    hitl.ApprovalOperator(task_id="ask", subject="Roll out?") >> BashOperator(task_id="rollout", bash_command="exit 1")
