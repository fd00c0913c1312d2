"""An operator that makes its own request and waits on HITLTrigger."""

from airflow.providers.standard.triggers.hitl import HITLTrigger
from airflow.sdk import DAG, BaseOperator
from airflow.sdk.execution_time.hitl import upsert_hitl_detail

from hitl_slack import SlackHITLNotifier


class SignOffOperator(BaseOperator):
    def execute(self, context):
        question = {"ti_id": context["ti"].id, "options": ["Sign", "Decline"], "params": {}}
        upsert_hitl_detail(subject="Sign the release off?", **question)
        SlackHITLNotifier("#approvals")(context)
        self.defer(trigger=HITLTrigger(**question, timeout_datetime=None), method_name="finish")

    def finish(self, context, event):
        return event["chosen_options"]


with DAG("custom_operator"):
    SignOffOperator(task_id="ask")
