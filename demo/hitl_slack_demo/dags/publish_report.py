"""Approve or reject, with an earlier task's figures in the body and a later task that reads the answer."""

from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import dag, task

from hitl_slack import SlackHITLNotifier

BODY = """\
The weekly figures passed **all checks**.

| Region | Orders | Revenue |
|---|--:|--:|
{% for row in ti.xcom_pull(task_ids="build") -%}
| {{ row.region }} | {{ row.orders }} | {{ row.revenue }} |
{% endfor %}
Approving sends the report to every regional lead.
"""


@dag(tags=["reports"])
def publish_report() -> None:
    @task
    def build() -> list[dict[str, str]]:
        return [
            {"region": "Americas", "orders": "4,210", "revenue": "$512,300"},
            {"region": "Europe", "orders": "3,876", "revenue": "$448,950"},
            {"region": "Asia Pacific", "orders": "2,094", "revenue": "$230,110"},
        ]

    approve = ApprovalOperator(
        task_id="approve",
        subject="Publish the weekly sales report?",
        body=BODY,
        response_timeout=timedelta(days=1),
        notifiers=[SlackHITLNotifier(channel="#approvals")],
    )

    @task
    def publish(answer: dict[str, Any]) -> str:
        return f"Published, approved by {answer['responded_by_user']['name']}"

    build() >> approve
    publish(approve.output)


publish_report()
