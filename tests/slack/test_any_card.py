"""Whatever a DAG asks, Slack takes its card and nobody is pinged."""

from hypothesis import given, settings
from hypothesis import strategies as st

from hitl_slack_bot.core import form, notes
from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.message import Tally
from hitl_slack_bot.core.question import AirflowUser, Answer
from hitl_slack_bot.core.request import Outcome, Terms, Vote
from hitl_slack_bot.core.snapshot import TaskPath
from hitl_slack_bot.slack import blocks, group, listing
from hitl_slack_bot.slack.actions import marked
from hitl_slack_bot.slack.card import whole_view
from hitl_slack_bot.slack.note import note_message
from hitl_slack_demo.sandbox.validation import pings_in, problems_in, problems_in_view
from tests.support.requests import ATTEMPT, NOW, a_card, a_request
from tests.support.strategies import json_values, questions, texts

names = st.one_of(texts, st.text("語/ &<", min_size=240, max_size=250)).map(lambda text: text[:250] or "x")


@st.composite
def cards(draw):
    question = draw(questions())
    question = question.model_copy(update={"body": draw(texts) * draw(st.sampled_from([0, 1, 40]))})
    path = TaskPath(
        dag_id=draw(names), run_id=draw(names), task_id=draw(names), map_index=draw(st.sampled_from([-1, 3]))
    )
    user = AirflowUser(id="1", name=draw(texts))
    terms = Terms(dag_id=path.dag_id, task_id=path.task_id, starter=draw(texts), assignees=(user,))
    answer = Answer(options=question.options[:3], values={param.key: draw(json_values) for param in question.params})
    stage = draw(
        st.sampled_from(
            [
                {},
                {"proposal": answer, "votes": (Vote(user="U0VOTER", identity="voter"),)},
                {"outcome": Outcome(kind="answered", at=NOW, answer=answer, by=user, task="failed")},
                {"outcome": Outcome(kind="defaulted", at=NOW, answer=answer)},
            ]
        )
    )
    request = a_request(
        attempt=ATTEMPT.model_copy(update={"path": path}),
        question=question,
        terms=terms,
        deadline=NOW + 60,
        map_label=draw(texts),
        why_no_buttons=form.obstacle(question),
        **stage,
    )
    return a_card(request, confirm=draw(st.booleans()), approvals=2)


@settings(max_examples=150)
@given(cards())
def test_any_request_gives_messages_and_views_that_slack_takes_and_that_ping_nobody(card):
    messages = [layout() for layout in card.layouts()]
    messages.append(group.parent(card, Tally({"waiting": 2, "cleared": 1}, "shape")))
    messages.append(note_message(card.concerning(notes.DROPPED)))
    for message in messages:
        assert problems_in(marked(message["blocks"], card.request.key), "message") == []
        assert set(pings_in(message)) <= {"U0VOTER"}
    assert problems_in_view(whole_view(card)) == []
    assert (
        problems_in_view(listing.listing([card] * listing.PAGE, 99, Place(surface="home", page=1), [], [], NOW)) == []
    )


def test_a_long_body_is_cut_to_the_budget_and_read_whole_behind_show_all():
    body = "\n\n".join(f"Check {number}: the row counts of both replicas agree." for number in range(900))
    card = a_card(a_request(question=a_request().question.model_copy(update={"body": body})))
    message = card.layouts()[0]()
    assert 5_000 < blocks.size(message["blocks"]) <= blocks.MESSAGE_SIZE
    assert "Show all" in str(message)
    assert "Check 899:" not in str(message)
    assert "Check 899:" in str(whole_view(card))


def test_a_subject_cannot_reorder_what_the_approver_reads():
    question = a_request().question.model_copy(update={"subject": "Pay \u202e0001\u202c?"})
    message = a_card(a_request(question=question)).layouts()[0]()
    assert message["text"] == message["blocks"][0]["text"]["text"] == "Pay ⟨U+202E⟩0001⟨U+202C⟩?"
