import re
import unicodedata

import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st

from hitl_slack_bot.core.form import default_answer, problems
from hitl_slack_bot.core.form.patterns import matches
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.slack.blocks import size
from hitl_slack_bot.slack.form import FormErrors, answer_blocks
from hitl_slack_bot.slack.options import labels, offered
from hitl_slack_demo.sandbox.validation import pings_in, problems_in
from tests.slack.form.filling import Form, carried_questions, exactly, filled_forms
from tests.support.strategies import json_values, questions, seeded, texts


def fits(param, value):
    return jsonschema.Draft202012Validator(param.rules, format_checker=jsonschema.FormatChecker()).is_valid(value)


@seeded
@given(carried_questions, st.booleans())
def test_an_untouched_form_gives_the_defaults_exactly_even_if_slack_tidies_the_text(question, tidied):
    form = Form(question, chosen=0)
    for block in form.inputs:
        if tidied and block["element"]["type"] == "plain_text_input" and (text := form.value(block)):
            form.put(block, unicodedata.normalize("NFC", text.replace("\r\n", "\n").strip()))

    result = form.submit()

    sound = {param.key: param.default for param in question.params if fits(param, param.default)}
    if len(sound) == len(question.params):
        assert form.objections() == []
        assert exactly(result.values) == exactly(sound) == exactly(default_answer(question, result.options).values)
    elif isinstance(result, Answer):
        # A broken default gives way to a constant, or to its text as shown: never to an empty value.
        broken = [param.key for param in question.params if param.key not in sound and "const" not in param.rules]
        assert all(result.values[key] not in ("", [], {}, None) for key in broken)
        assert exactly({key: result.values[key] for key in sound}) == exactly(sound)


@settings(seeded, max_examples=150)
@given(filled_forms())
def test_any_entries_give_valid_values_or_messages_on_inputs(form):
    result = form.submit()

    if isinstance(result, FormErrors):
        assert result.by_block
        assert result.by_block.keys() <= {block["block_id"] for block in form.inputs}
        return
    assert problems(form.question, result) == []
    if result.values or not form.question.is_rejected_by(result.options):
        assert all(fits(param, result.values[param.key]) for param in form.question.params)


@seeded
@given(questions(max_params=0), st.sampled_from([24, 75]))
def test_any_options_get_labels_that_differ(question, limit):
    found = labels(question, limit)

    assert list(found) == offered(question)
    assert len(set(found.values())) == len(set(question.options))
    assert all(label.strip() and len(label) <= limit for label in found.values())


@seeded
@given(questions(), st.data(), st.sampled_from([0, 300, 2000, 8000]))
def test_any_values_are_shown_within_the_budget(question, data, budget):
    values = {key: data.draw(json_values | texts) for key in ["unasked", *(param.key for param in question.params)]}

    blocks, cut = answer_blocks(question, Answer(options=(), values=values), max_size=budget, max_blocks=1)

    assert problems_in(blocks, "message") == pings_in(blocks) == []
    assert size(blocks) <= budget if blocks else cut


PATTERNS = [
    r"^\w+$",
    r"^[^\W_]+$",
    r"\S\s",
    r"a\b",
    r"\B",
    r"(?a)^\w+$",
    r"(?i)^ss$",
    r"^a{e<=1}$",
    r"[]a-]{2}",
    "[^]&]",
]


@settings(seeded, max_examples=300)
@given(st.sampled_from(PATTERNS), st.text("as_ß²\u0301\u093f\x1c -]&", min_size=1, max_size=3))
def test_patterns_match_as_in_airflow(pattern, text):
    assert matches(pattern, text, 60) == bool(re.search(pattern, text))
