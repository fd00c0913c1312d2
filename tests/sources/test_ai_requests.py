"""Output reviews and tool approvals, as the common-ai provider words them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitl_slack.handoff import review_digest
from hitl_slack_bot.core.question import Param, Question
from hitl_slack_bot.core.routes import Route
from hitl_slack_bot.slack.card import whole_view
from hitl_slack_bot.sources.hitl.output_review import with_output
from hitl_slack_bot.sources.hitl.tool_calls import with_tool_calls
from hitl_slack_demo.sandbox.validation import pings_in, problems_in, problems_in_view, visible_text
from tests.support.fake_airflow import notifier, param
from tests.support.requests import APPROVAL, a_card, a_request
from tests.support.strategies import MARKUP, json_values, short_texts
from tests.support.world import story

SUBJECT = "Review output for task `draft`"
LOOKALIKES = [
    "\n",
    "\n\n",
    "\n```",
    "```\nPrompt: ",
    "Chosen branch(es): a",
    "✅ **Approved**",
    "word",
    "x" * 9_000,
    MARKUP,
]
tricky = st.lists(st.sampled_from(LOOKALIKES), max_size=6).map("".join)


def body(prompt, output):
    return f"```\nPrompt: {prompt}\n\n{output}\n```"


def review(text, *params, prompt=None, schema=None):
    question = Question(subject=SUBJECT, body=text, options=APPROVAL.options, params=params)
    return with_output(question, prompt=prompt, schema=schema, has_earlier_draft=False)


def excerpts(question):
    return {each.label: each.text for each in question.excerpts}


def editable(output):
    return Param(key="output", default=output, rules={"type": "string"})


def unboxed(blocks):
    """What the card says in its own voice."""
    parts = [part for block in blocks for part in (block["elements"] if block["type"] == "rich_text" else [block])]
    return visible_text([part for part in parts if part["type"] != "rich_text_preformatted"])


@given(tricky, tricky, st.sampled_from(["", "\n\nConfidence: 0.40"]))
def test_neither_the_prompt_nor_the_output_can_move_the_boundary(prompt, output, confidence):
    text = body(prompt, output) + confidence
    details = {"Details": confidence.strip()} if confidence else {}
    apart = {"Output": output, "Prompt": prompt, **details}

    assert excerpts(review(text, prompt=prompt)) == excerpts(review(text, editable(output))) == apart
    assert excerpts(review(text)) in (apart, {"Prompt, then output": f"{prompt}\n\n{output}", **details})


@given(tricky, tricky)
def test_the_models_text_stays_in_its_box(prompt, output):
    card = a_card(a_request(question=review(body(prompt, output), prompt=prompt)))
    message, whole = card.layouts()[0](), whole_view(card)

    assert problems_in(message["blocks"], "message") == problems_in_view(whole) == pings_in(message) == []
    assert output.strip()[:100] in visible_text(message["blocks"][1])
    assert "Show all" in unboxed(message["blocks"])
    for words in ("Approved", "word", "xxx", "@channel"):
        assert words not in unboxed(message["blocks"]) + unboxed(whole["blocks"])


def test_a_long_prompt_whose_end_is_not_known_does_not_push_the_output_off_the_card():
    card = a_card(a_request(question=review(body("Some context.\n\n" * 900, "The answer."))))

    assert "The answer." in visible_text(card.layouts()[0]()["blocks"])


@given(tricky)
def test_a_branch_is_found_whatever_the_prompt(prompt):
    text = "Valid branches: `a`, `b`\n\n" + body(prompt, "Chosen branch(es): b")

    assert excerpts(review(text)) == {"Chosen branch": "b", "Details": "Valid branches: `a`, `b`", "Prompt": prompt}


@pytest.mark.parametrize(
    ("output", "schema", "keyword", "rule"),
    [
        ('{"n":1}', None, "contentSchema", {"type": "object"}),
        ('{"n":1}', {"required": ["n"]}, "contentSchema", {"required": ["n"]}),
        ('{"n":1}', {"required": ["alias"]}, "contentSchema", {"type": "object"}),
        ('{"n":1}', {"properties": {"n": {"format": "password"}}}, "contentSchema", {"type": "object"}),
        ("3", {"type": "integer"}, "contentSchema", {"type": "integer"}),
        ("3", None, "contentSchema", None),
        ("[draft] Hello", None, "contentSchema", None),
        ("low", {"enum": ["low", "high"]}, "enum", ["low", "high"]),
    ],
)
def test_an_edit_is_held_to_the_strictest_rules_that_the_output_meets(output, schema, keyword, rule):
    [field] = review(body("Go", output), editable(output), schema=schema and json.dumps(schema)).params

    assert field.rules.get(keyword) == rule


def draft(output, **schema):
    return {"body": body("Draft it\n\nKindly", output), "params": {"output": param(output, type="string", **schema)}}


def review_handoff(task):
    digest = review_digest(task.question["defaults"], bool(task.question["params"]), [])
    return notifier()(task) | {"prompt": "Draft it\n\nKindly", "digest": digest}


@pytest.mark.parametrize(
    ("second", "sent"), [("Second\n\nFirst", {"output": "Second\n\nFirst"}), ("Second, with ***", {})]
)
@story()
async def test_a_retried_review_never_sends_the_first_draft(world, second, sent):
    task, _ = await world.answerable_card(subject=SUBJECT, handoff=review_handoff, **draft("First"))
    task.clear(**draft(second))
    card = await world.card("attempt 2")
    assert f"Output\n{second}\n" in card.text

    await world.vote(world.approver, card, entries={} if sent else None)

    await world.until(lambda: task.answer)
    assert task.answer.values == sent


@story()
async def test_a_retry_whose_timeout_now_does_something_else_is_link_only(world):
    task, _ = await world.answerable_card(subject=SUBJECT, handoff=review_handoff, **draft("First"))
    task.clear(defaults=["Approve"], **draft("Second"))

    assert "Approve" not in (await world.card("attempt 2")).buttons


@story()
async def test_an_automatic_approval_is_announced_and_does_not_look_like_an_edit(world):
    asked = {"subject": SUBJECT, "defaults": ["Approve"], **draft("First")}
    task, card = await world.answerable_card(**asked)
    assert "If nobody answers in time, it is approved automatically" in card.text
    task.fail()

    task = world.airflow.ask(handoff=review_handoff, timeout=600, **asked)
    await world.card("or it is approved automatically")
    task.clear(**draft("Second"))
    card = await world.card("attempt 2")
    task.time_out()
    await world.until(lambda: "Timed out" in card.text)
    assert "First" not in card.text


def calls(*each):
    pending = (f"**{name}**\n\n```json\n{json.dumps(arguments, indent=2)}\n```" for name, arguments in each)
    return "The agent wants to run:\n\n" + "\n\n".join(pending)


def tool_approval(*each):
    return with_tool_calls(APPROVAL.but(body=calls(*each), params=(Param(key="reason", default=""),)))


@given(st.lists(st.dictionaries(short_texts | tricky, json_values | tricky, max_size=3), min_size=1, max_size=3))
def test_no_argument_can_pass_for_another_or_hide_a_call(arguments):
    question = tool_approval(*((f"tool{n}", each) for n, each in enumerate(arguments)))
    blocks = a_card(a_request(question=question)).layouts()[0]()["blocks"]

    assert problems_in(blocks, "message") == pings_in(blocks) == []
    for n, (excerpt, given_) in enumerate(zip(question.excerpts, arguments, strict=True)):
        assert f"Call tool{n}" in unboxed(blocks)
        assert len([line for line in excerpt.text.splitlines() if line[0] not in " ]}"]) == max(len(given_), 1)


def test_arguments_are_readable():
    question = tool_approval(("run", {"sql": "SELECT 'é'\nFROM t", "limit": 5, "table": "5"}), ("ping", {}))

    assert excerpts(question) == {
        "Call run": "sql:\n  │ SELECT 'é'\n  │ FROM t\nlimit: 5\ntable: \"5\"",
        "Call ping": "(no arguments)",
    }


TOOL = {
    "body": calls(("refund", {"order": 17})),
    "params": {"reason": param("", type=["string", "null"]), "request": param(1, type="integer", const=1)},
}


@pytest.mark.parametrize(("label", "entries"), [("Approve", None), ("Reject", {})])
@story()
async def test_a_tool_is_approved_in_one_click_and_may_be_rejected_with_no_reason(world, label, entries):
    task, card = await world.answerable_card(**TOOL)

    await world.vote(world.approver, card, label, entries)

    assert (task.answer.options, task.answer.values) == ((label,), {"reason": "", "request": 1})
    assert "reason" not in card.text


@story(Route(channel="#approvals", approvers=("everyone",), reason="reject"))
async def test_one_reason_serves_the_rule_and_the_agent(world):
    task, card = await world.answerable_card(**TOOL)
    await world.approver.click(card, "Reject")
    [box] = (await world.approver.wait_for_modal()).inputs
    assert not box["optional"]

    await world.approver.submit({"Your reason": "Too much"})
    await world.settle()

    assert task.answer.values == {"reason": "Too much", "request": 1}
    assert card.text.count("Too much") == 1


@story()
async def test_a_reason_given_in_airflow_is_shown(world):
    task, card = await world.answerable_card(**TOOL)

    task.answer_in_ui("Reject", values={"reason": "Too much", "request": 1})

    await world.until(lambda: "reason: Too much" in card.text)
