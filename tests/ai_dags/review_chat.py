"""Agents under review, on pydantic-ai's test model."""

from datetime import timedelta

from airflow.providers.common.ai.operators.agent import AgentOperator
from airflow.sdk import DAG

REVIEWED = {"llm_conn_id": "llm", "enable_hitl_review": True, "hitl_poll_interval": 0.5}
PATIENT = REVIEWED | {"hitl_timeout": timedelta(minutes=10)}

for dag_id in ("chat_plain", "chat_guarded"):
    with DAG(dag_id):
        AgentOperator(task_id="reply", prompt="Draft a reply", max_hitl_iterations=2, **PATIENT)

with DAG("chat_mapped"):
    AgentOperator.partial(task_id="reply", **PATIENT).expand(prompt=["Draft a reply"])

with DAG("chat_timeout"):
    AgentOperator(task_id="reply", prompt="Draft a reply", hitl_timeout=timedelta(seconds=8), **REVIEWED)

with DAG("chat_secret"):
    AgentOperator(task_id="reply", prompt="Use {{ var.value.partner_api_key }} to draft a reply", **PATIENT)
