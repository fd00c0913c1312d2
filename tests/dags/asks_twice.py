"""Two questions from one attempt, and from two passes of a loop. They run only on Airflow 3.4 and later."""

from airflow.providers.standard.operators.hitl import ApprovalOperator, HITLOperator, request_input
from airflow.sdk import DAG, task, task_group

from hitl_slack import SlackHITLNotifier

with DAG("asks_twice"):

    @task
    def ask():
        size = request_input(
            subject="Which size?", options=["Small", "Large"], notifiers=SlackHITLNotifier("#approvals", confirm=True)
        )
        colour = request_input(
            subject="Which colour?", options=["Red", "Blue"], notifiers=SlackHITLNotifier("#deploys")
        )
        return size["chosen_options"] + colour["chosen_options"]

    ask()


@task_group
def review():
    notifier = SlackHITLNotifier("#approvals")
    HITLOperator(task_id="ask", subject="Once more?", options=["Again", "Enough"], notifiers=notifier)


@task_group
def rollout():
    notifier = SlackHITLNotifier("#approvals")
    ApprovalOperator.partial(task_id="wave", notifiers=notifier).expand(subject=["North?", "South?"])


if hasattr(review, "loop"):
    with DAG("loops"):
        review.loop(max_iterations=2)
    with DAG("loops_over_mapped"):
        rollout.loop(max_iterations=2)
