"""Requests made with the notifier of an earlier release, from the folder that the run's conf names."""

import sys
from importlib import import_module

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, BaseNotifier


class ReleasedNotifier(BaseNotifier):
    def __init__(self, **arguments):
        super().__init__()
        self.arguments = arguments

    def __repr__(self):
        return f"ReleasedNotifier({self.arguments})"

    def notify(self, context):
        # Each task has a process of its own, so no other sees the swap.
        folder = context["dag_run"].conf["notifiers"]
        for name in [name for name in sys.modules if name.partition(".")[0] == "hitl_slack"]:
            del sys.modules[name]
        sys.path.insert(0, folder)
        released = import_module("hitl_slack.notifier")
        assert released.__file__.startswith(folder)
        released.SlackHITLNotifier(**self.arguments)(context)


def ask(task_id, **arguments):
    body = f"The body of {task_id}."
    ApprovalOperator(task_id=task_id, subject=f"{task_id}?", body=body, notifiers=[ReleasedNotifier(**arguments)])


with DAG("released_notifier"):
    ApprovalOperator(task_id="plain", subject="plain?", body="The body of plain.")
    ask("voted", approvals=2)
    ask("hidden")
    ask("clicked")
    ask("taken_over", channel="#deploys")
    ApprovalOperator.partial(task_id="mapped", notifiers=[ReleasedNotifier()]).expand(subject=["North?", "South?"])
