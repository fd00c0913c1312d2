"""Requests under each rule that the guard holds. One run has them all, since starting tasks is what takes the time."""

from threading import Event

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, task

from hitl_slack import SlackHITLNotifier

PARTS = [{"name": "Finance", "approvers": ["@finance"]}, {"name": "Security", "approvers": ["@security"]}]


class Forgiving(SlackHITLNotifier):
    """As under an operator that logs a notifier's error and goes on to wait."""

    def __call__(self, context):
        try:
            super().__call__(context)
        except ValueError:
            self.log.exception("Ignored")


def ask(task_id, notifier=SlackHITLNotifier, **rules):
    notifiers = [notifier("#finance", slack_conn_id=None, **rules)] if rules else []
    return ApprovalOperator(task_id=task_id, subject="Pay?", notifiers=notifiers)


with DAG("rules", tags=["Money"]):

    @task(multiple_outputs=True)
    def assess():
        return {"approvals": 2, "parts": PARTS}

    needed = assess()
    needed >> [
        ask("two", approvals=needed["approvals"]),
        ask("parts", sign_off=needed["parts"]),
        ask("jinja", approvals="{{ 1 + 2 }}", sign_off="{{ ti.xcom_pull('assess', key='parts') }}"),
    ]
    ask("nonsense", approvals="{{ 'several' }}")
    ask("forgiven", Forgiving, sign_off="{{ [] }}")
    ask("routed")
    ask("exempt")
    ask("not_self", self_approval=False)
    ask("second", not_approver_of=["first", "second"])
    ApprovalOperator.partial(task_id="first").expand(subject=["One?", "Two?"])

with DAG("slow_notifier"):
    ApprovalOperator(
        task_id="ask",
        subject="Pay?",
        notifiers=[lambda _: Event().wait(120), SlackHITLNotifier(slack_conn_id=None, approvals=2)],
    )
