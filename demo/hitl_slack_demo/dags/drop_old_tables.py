"""Nothing here knows of Slack: one of the bot's routes picks it up."""

from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG

with DAG("drop_old_tables", tags=["data"]):
    approve = ApprovalOperator(
        task_id="approve",
        subject="Drop 3 tables that nobody has read for a year?",
        body="This frees 1.2 TB.\n\n```\nstaging.clicks_v1\nstaging.sessions_tmp\nlegacy.orders_copy\n```",
        response_timeout=timedelta(days=7),
    )
    approve >> EmptyOperator(task_id="drop")
