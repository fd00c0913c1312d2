"""Sample messages and a form, drawn by the code that draws the real ones."""

from typing import Any

from hitl_slack_bot.core.message import Tally
from hitl_slack_bot.core.question import APPROVE, REJECT, Answer, Excerpt, Param, Question
from hitl_slack_bot.core.request import Links, Outcome, Request, Terms
from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.core.snapshot import Attempt, TaskPath
from hitl_slack_bot.slack import group
from hitl_slack_bot.slack.actions import Verb, marked
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.slack.form import form_view

_URL = "https://airflow.example.com"
_AT = 1_800_000_000
_BODY = "## Summary\n\nThe **report** is [ready](https://example.com).\n\n- `rows`: 120\n\n> Checked\n\n```\nok\n```"
_TABLE = "| Region | Rows |\n|---|--:|\n| North | 70 |\n| South | 50 |"
_PARAMS = (
    Param(key="reason", default="Planned", description="Why now?", rules={"type": "string"}),
    Param(key="copies", default=2, rules={"type": "integer", "minimum": 1, "maximum": 9}),
    Param(key="notify", default=True, rules={"type": "boolean"}),
    Param(key="region", default="north", rules={"enum": ["north", "south"]}),
    Param(key="formats", default=["csv"], rules={"type": "array", "items": {"enum": ["csv", "pdf"]}}),
    Param(key="day", default="2027-01-31", rules={"type": "string", "format": "date"}),
    Param(key="hour", default="09:30:00", rules={"type": "string", "format": "time"}),
    Param(key="start", default="2027-01-31T09:30:00Z", rules={"type": "string", "format": "date-time"}),
)


def samples() -> dict[str, dict[str, Any]]:
    plain = Question(subject="Publish the report?", body=_BODY, options=(APPROVE, REJECT))
    with_form = plain.model_copy(update={"params": _PARAMS})
    answer = Answer(options=(APPROVE,), values={param.key: param.default for param in _PARAMS})
    outcome = Outcome(kind="answered", at=_AT, answer=answer, slack_users=("U0123ABCD",))
    output = Param(key="output", default="The report is ready.", role="output")
    review = plain.but(params=(output,), excerpts=(Excerpt(label="Output", text=output.default),))
    edited = outcome.but(answer=answer.but(values={"output": "The report is late."}))
    cards = {
        "open card": _card(plain),
        "card with a table": _card(plain.model_copy(update={"body": _TABLE})),
        "closed card": _card(with_form, outcome=outcome),
        "card with an edited output": _card(review, outcome=edited),
        "link-only card": _card(plain, why_no_buttons="It has a secret field."),
    }
    messages = {name: card.layouts()[0]() for name, card in cards.items()}
    messages["mapped task"] = group.parent(
        _card(plain, map_index=0, group="sample"), Tally({"waiting": 2, "approved": 1}, "sample")
    )
    form = form_view(with_form, chosen=None, callback_id=Verb.FORM.value, private_metadata="sample")
    return {name: {"blocks": marked(each["blocks"], "sample")} for name, each in messages.items()} | {"form": form}


def _card(question: Question, map_index: int = -1, **state: Any) -> Card:
    path = TaskPath(dag_id="publish_report", run_id="manual__2027-01-31", task_id="approve", map_index=map_index)
    attempt = Attempt(path=path, id="sample", created_at="2027-01-31T09:30:00Z", try_number=1)
    terms = Terms(dag_id=path.dag_id, task_id=path.task_id)
    request = Request(
        attempt=attempt, question=question, terms=terms, target="#approvals", seen_at=_AT, deadline=_AT, **state
    )
    return Card(
        request,
        rules_for(terms, Routing((Route(confirm=True),))),
        Links(request=_URL, run=_URL, home=_URL, result=_URL),
    )
