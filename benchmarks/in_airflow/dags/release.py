"""Asks once, for real, so that the benchmark has rows to copy."""

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG

with DAG("release", tags=["deploys"]):
    ApprovalOperator(task_id="approve", subject="Release?")
