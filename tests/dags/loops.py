"""A request inside a task group that runs twice. There is a DAG only on Airflow 3.4 and later."""

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import DAG, task_group

from hitl_slack import SlackHITLNotifier


@task_group
def review():
    HITLOperator(
        task_id="ask", subject="Once more?", options=["Again", "Enough"], notifiers=SlackHITLNotifier("#approvals")
    )


if hasattr(review, "loop"):
    with DAG("loops"):
        review.loop(max_iterations=2)
