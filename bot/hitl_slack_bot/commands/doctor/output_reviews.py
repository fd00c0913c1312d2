"""What the cards will lack for the tasks that now wait for approval of a model's output."""

from hitl_slack_bot.commands.doctor.finding import Finding, passed, unknown
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError
from hitl_slack_bot.sources.hitl.client import HitlClient
from hitl_slack_bot.sources.hitl.output_review import is_output_review

_NEWEST = 25


async def check_output_reviews(airflow: AirflowClient) -> list[Finding]:
    """Only a waiting request shows that a task asks for approval: Airflow's API does not give operators' arguments."""
    client, findings = HitlClient(airflow), []
    lacks = "has no deadline and does not check an edit against output_type"
    lacks += "" if airflow.server.renews_requests else ", and is link-only after a retry"
    try:
        reviews = [each for each in (await client.waiting(limit=_NEWEST)).snapshots if is_output_review(each.question)]
        paths = {f"{each.attempt.path.dag_id} › {each.attempt.path.task_id}": each.attempt.path for each in reviews}
        for name, path in paths.items():
            subject = f"Output review of {name}"
            findings.append(
                passed(subject, "has the Slack notifier")
                if await client.handoff(path)
                else unknown(subject, f"its card {lacks}: put a SlackHITLNotifier in approval_notifiers")
            )
    except AirflowError as error:
        findings.append(unknown("Output reviews", f"not checked ({error})"))
    return findings
