"""Requests of which Slack may get only a part, and requests that Airflow describes in an unusual way."""

from contextlib import suppress
from datetime import timedelta

from airflow.providers.standard.operators.hitl import ApprovalOperator, HITLOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.triggers.hitl import HITLTrigger
from airflow.sdk import DAG, BaseOperator, Param, Variable
from airflow.sdk.execution_time.hitl import upsert_hitl_detail

from hitl_slack import SlackHITLNotifier

KEY = "{{ var.value.partner_api_key }}"
FILLER = "Lorem ipsum. " * 400


class ReviewOperator(BaseOperator):
    """Asks as the common-ai provider's operators do: it quotes a prompt, and swallows a notifier's exception."""

    template_fields = ("prompt",)

    def __init__(self, *, prompt, notifiers=(), **arguments):
        super().__init__(**arguments)
        self.prompt, self.notifiers = prompt, notifiers

    def execute(self, context):
        self.subject, self.body = "Review the layoffs?", f"```\nPrompt: {self.prompt}\n\nThe model's output\n```"
        question = {"ti_id": context["ti"].id, "options": ["Approve", "Reject"], "params": {}}
        upsert_hitl_detail(subject=self.subject, body=self.body, **question)
        for notifier in self.notifiers:
            with suppress(Exception):
                notifier({**context})
        self.defer(trigger=HITLTrigger(**question, timeout_datetime=None), method_name="finish")

    def finish(self, context, event):
        return event["chosen_options"]


def put_key_in_form(context):
    key = Variable.get("partner_api_key")
    context["task"].options = [f"Keep {key}", "Rotate"]
    context["task"].params["note"] = Param(key, type="string")


def fail_the_first_try(context):
    if context["ti"].try_number == 1:
        raise RuntimeError("Not ready to ask")


with DAG("secrets"):
    notifier = SlackHITLNotifier("#approvals")
    ApprovalOperator(task_id="notified", subject=f"Use {KEY}?", body=f"{FILLER} Send {KEY} now.", notifiers=notifier)
    ApprovalOperator(task_id="routed", subject="Use it?", body=f"It's\n{KEY} today. {FILLER} Send {KEY} now.")
    HITLOperator(task_id="form", subject="Which?", options=["?"], pre_execute=put_key_in_form, notifiers=notifier)
    ReviewOperator(task_id="review", prompt=f"Call the partner with {KEY}")
    ApprovalOperator.partial(task_id="labelled", map_index_template=f"for {KEY}", notifiers=notifier).expand(
        subject=["Labelled?"]
    )

with DAG("swallowed"):
    ReviewOperator(
        task_id="review",
        prompt="List the layoffs",
        notifiers=[SlackHITLNotifier("{{ dag_run.conf.get('channel', '') }}", slack_conn_id=None, link_only=True)],
    )

with DAG("asks_late"):
    ApprovalOperator(
        task_id="ask",
        subject="Ready now?",
        body=FILLER,
        pre_execute=fail_the_first_try,
        retries=1,
        retry_delay=timedelta(0),
    )

with DAG("plain"):
    ApprovalOperator(task_id="ask", subject="Load the file?")

with DAG("triggers_plain"):
    TriggerDagRunOperator(task_id="trigger", trigger_dag_id="plain", trigger_run_id="child-of-{{ run_id }}")

with DAG("short_wait"):
    ApprovalOperator(
        task_id="ask", subject=f"Load {KEY} now?", defaults="Reject", response_timeout=timedelta(seconds=15)
    )
