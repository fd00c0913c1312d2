"""A form with several kinds of field, whose values reach the next task."""

from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.hitl import HITLEntryOperator
from airflow.sdk import Param, dag, task

from hitl_slack import SlackHITLNotifier


@dag(tags=["deploys"])
def plan_rollout() -> None:
    plan = HITLEntryOperator(
        task_id="plan",
        subject="How should checkout 2.14 roll out?",
        body="Staging has run it for two days with **no errors**.",
        options=["Start rollout"],
        params={
            "region": Param("eu-west", enum=["eu-west", "us-east", "ap-south"], title="First region"),
            "traffic": Param(10, type="integer", minimum=1, maximum=100, title="Share of traffic (%)"),
            "auto_rollback": Param(True, type="boolean", title="Roll back if errors rise"),
            "start_on": Param(None, type=["null", "string"], format="date", title="Start on"),
            "note": Param("", type="string", format="multiline", title="Note for the changelog"),
        },
        response_timeout=timedelta(days=1),
        notifiers=[SlackHITLNotifier(channel="#deploys", mention="@release-managers")],
    )

    @task
    def roll_out(answer: dict[str, Any]) -> Any:
        return answer["params_input"]

    roll_out(plan.output)


plan_rollout()
