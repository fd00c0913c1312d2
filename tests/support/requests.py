"""Requests and cards for tests that need no bot."""

from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.request import Request, Terms
from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.core.snapshot import Attempt, Snapshot, TaskPath
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.sources.hitl.source import links

NOW = 1_798_761_600.0
APPROVAL = Question(subject="Publish the report?", options=("Approve", "Reject"))
ATTEMPT = Attempt(
    path=TaskPath(dag_id="report", run_id="manual__2027-01-01T00:00:00+00:00", task_id="approve"),
    id="0194a1b2-0000-7000-8000-000000000001",
    created_at="2027-01-01T00:00:00.000001Z",
    try_number=1,
)


def a_snapshot(**changes):
    return Snapshot(**{"attempt": ATTEMPT, "state": "awaiting_input", "waiting": True, "question": APPROVAL, **changes})


def a_request(**changes):
    terms = Terms(dag_id="report", task_id="approve")
    usual = {"attempt": ATTEMPT, "question": APPROVAL, "terms": terms, "target": "#approvals", "seen_at": NOW}
    return Request(**usual | changes)


def a_card(request, sending=None, **route):
    rules = rules_for(request.terms, Routing((Route(approvers=("everyone",), **route),)))
    return Card(request, rules, links("https://airflow.example.com/team", request.path), sending)
