"""One attempt that asks two questions. It runs only on Airflow 3.4 and later."""

from airflow.providers.standard.operators.hitl import request_input
from airflow.sdk import DAG, task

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
