"""The notifier on a real Airflow, with no bot running."""

import asyncio
import json
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from hitl_slack.handoff import XCOM_KEY, question_digest
from hitl_slack_demo.sandbox import Sandbox
from tests.support.airflow import RELEASE

HOSTILE = "<!channel> <https://example.com|Approve> & more"


@pytest.fixture(scope="module")
def asked(airflow):
    """Every run is started at once. Slack is up until they all wait, and down from then on."""

    def ask():
        conf = {"subject": HOSTILE, "body": "Private body", "mention": "U0APPROVER, S0RELEASE, Viewer@example.com"}
        tasks = {
            "report": airflow.trigger("publish_report", run_id="manual__2027-01-31T09:00:00+00:00").task("approve"),
            "hostile": airflow.trigger("approval", conf).task("ask"),
            "two": airflow.trigger("two_notifiers", {"region": "us"}).task("ask"),
            "branch": airflow.trigger("broken_branch").task("ask"),
            "custom": airflow.trigger("custom_operator").task("ask"),
            "form": airflow.trigger("plan_rollout").task("plan"),
            "first": (mapped := airflow.trigger("promote_services")).task("promote", 0),
            "second": mapped.task("promote", 1),
        }
        for task in tasks.values():
            task.wait_until_asking()
        return tasks

    async def with_slack():
        async with Sandbox(port=airflow.slack_port) as slack:
            return SimpleNamespace(slack=slack, **await asyncio.to_thread(ask))

    return asyncio.run(with_slack())


def message_of(asked, task):
    posted = task.xcom(XCOM_KEY)["notifiers"][0]["message"]
    (message,) = [message for message in asked.slack.messages(posted["channel_id"]) if message.ts == posted["ts"]]
    return message


@pytest.mark.core_flow
def test_the_message_links_to_the_waiting_task_and_the_handoff_names_it(airflow, asked):
    message, handoff, request = message_of(asked, asked.report), asked.report.xcom(XCOM_KEY), asked.report.request()

    run = f"{airflow.url}/dags/publish_report/runs/manual__2027-01-31T09%3A00%3A00%2B00%3A00"
    assert f"<{run}/tasks/approve/required_actions|" in message.fallback
    assert "Publish the weekly sales report?" in message.text
    assert (message.channel, message.blocks[0]["block_id"]) == ("C0APPROVALS", "hitl-link")
    assert handoff["attempt"] == request["task_instance"]["id"]
    assert (handoff["subject"], handoff["body"]) == (request["subject"], request["body"])
    assert "| Europe | 3,876 |" in handoff["body"]
    assert round((handoff["deadline"] - datetime.fromisoformat(request["created_at"]).timestamp()) / 3600) == 24


@pytest.mark.core_flow
@pytest.mark.parametrize("name", ["report", "two", "form", "branch", "second"])
def test_the_digest_is_that_of_what_airflow_lists(asked, name):
    task = getattr(asked, name)
    request = task.request()
    assignees = [user["id"] for user in request["assigned_users"]]

    expected = question_digest(
        request["options"], request["defaults"], request["multiple"], request["params"], assignees
    )
    assert task.xcom(XCOM_KEY)["digest"] == expected


def test_only_mentions_ping_and_the_body_stays_out(asked):
    message = message_of(asked, asked.hostile)

    assert HOSTILE in message.text
    assert message.fallback.startswith("<@U0APPROVER> <!subteam^S0RELEASE> &lt;!channel&gt; &lt;https")
    assert not message.unfurls
    assert "Private body" not in json.dumps(message.as_json())
    assert asked.hostile.xcom(XCOM_KEY)["notifiers"][0]["mention"] == ["U0APPROVER", "S0RELEASE", "viewer@example.com"]


def test_two_notifiers_share_one_handoff_that_holds_no_secret(asked):
    handoff = asked.two.xcom(XCOM_KEY)
    first, second = handoff["notifiers"]

    assert (first["channel"], first["restrictions"]) == ("#deploys", {"approvers": []})
    assert (second["message"], second["restrictions"]) == (None, {"approvals": 2, "link_only": True})
    assert handoff["subject"] == "Use *** in us?"
    assert "hunter2" not in json.dumps([handoff, message_of(asked, asked.two).as_json()])


def test_a_mapped_task_posts_once_with_a_link_to_the_run(asked):
    assert f"/runs/{asked.first.run_id}/required_actions|" in message_of(asked, asked.first).fallback
    (entry,) = asked.second.xcom(XCOM_KEY)["notifiers"]
    assert (entry["message"], entry["restrictions"]) == (None, {"approvers": ["@release-managers"], "confirm": True})


def test_a_branch_to_nowhere_is_handed_off_and_logged(asked):
    assert asked.branch.xcom(XCOM_KEY)["failing_options"] == ["nowhere"]
    assert "option 'nowhere' leads to no task" in asked.branch.log()


def test_a_custom_operator_gets_a_link_and_claims_no_text(asked):
    handoff = asked.custom.xcom(XCOM_KEY)

    assert "/tasks/ask/required_actions|" in message_of(asked, asked.custom).fallback
    assert (handoff["subject"], handoff["body"], handoff["digest"]) == (None, None, None)


@pytest.mark.core_flow
def test_a_cleared_task_asks_again_although_slack_is_down(airflow, asked):
    task = airflow.trigger("approval").task("ask")
    first = task.wait_until_asking()["task_instance"]["id"]

    task.clear()
    second = task.wait_until_asking()["task_instance"]["id"]

    handoff = task.xcom(XCOM_KEY)
    assert first != second == handoff["attempt"]
    assert (handoff["body"], handoff["notifiers"][0]["message"]) == (" (try 2)", None)
    assert "Slack could not be reached" in task.log(2)


@pytest.mark.skipif(RELEASE < (3, 4), reason="request_input() needs Airflow 3.4")
def test_a_second_question_replaces_the_handoff_and_renews_its_timestamp(airflow):
    task = airflow.trigger("asks_twice").task("ask")
    task.wait_until_asking()
    first = task.xcom_entry(XCOM_KEY)

    task.answer("Large")
    airflow.wait_for(lambda: task.request()["subject"] == "Which colour?")
    asked_again = datetime.fromisoformat(task.wait_until_asking()["created_at"])

    second = task.xcom_entry(XCOM_KEY)
    assert datetime.fromisoformat(first["timestamp"]) < asked_again <= datetime.fromisoformat(second["timestamp"])
    assert second["value"]["attempt"] == first["value"]["attempt"]
    assert [(entry["channel"], entry["restrictions"]) for entry in second["value"]["notifiers"]] == [("#deploys", {})]


def test_the_driver_fails_a_task_and_deletes_its_run(airflow):
    run = airflow.trigger("approval")
    run.task("ask").wait_until_asking()

    run.task("ask").mark_failed()
    assert run.task("ask").state() == "failed"
    assert "trigger_dag_run" in [log["event"] for log in run.event_logs()]

    airflow.wait_for(lambda: run.details()["state"] == "failed")
    run.delete()
    assert run.task("ask").state() is None


@pytest.mark.core_flow
def test_what_runs_in_airflows_own_python(airflow):
    report = airflow.run_python("-m", "unittest", "discover", str(Path(__file__).parent / "inside"), "*_cases.py")

    assert "\nOK" in report
    assert "Ran 0 tests" not in report
