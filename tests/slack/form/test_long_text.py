"""A text too long for one of Slack's inputs, and JSON in a string."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.slack.form import answer_blocks
from hitl_slack_demo.sandbox.validation import visible_text
from tests.slack.form.filling import Form, asking, param
from tests.support.strategies import seeded

REPORT = "\n\n".join(f"Paragraph {number}. {'Revenue rose as planned. ' * 12}End." for number in range(30))
TICKET = {"type": "object", "properties": {"priority": {"type": "integer"}}, "required": ["priority"]}

runs = st.builds(
    str.__mul__,
    st.sampled_from(["\n\n", "\r\n", "\r\n\r\n", " ", "\xa0", "\t", "e\u0301", "\ufeff", "語", "word ", "A line.\n"]),
    st.sampled_from([1, 2, 40, 700, 3_100]),
)
long_texts = st.lists(runs, min_size=2, max_size=6).map("".join).filter(lambda text: len(text) > 3_000)


def as_a_client_sends(text):
    return text and unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\xa0", " ").strip())


@seeded
@given(long_texts, st.data())
def test_whatever_is_outside_the_edited_box_comes_back_byte_for_byte(text, data):
    form = Form(asking(param(text, type="string")))
    shown = [form.value(block) or "" for block in form.inputs]
    for block in form.inputs:
        form.put(block, as_a_client_sends(form.value(block)))
    assert form.submit().values == {"field": text}

    place = data.draw(st.sampled_from([place for place, part in enumerate(shown) if part] or [0]))
    form.put(form.inputs[place], "EDITED")

    before, after = form.submit().values["field"].split("EDITED")
    assert before + shown[place] + after == text
    assert "".join(before.split()) == "".join("".join(shown[:place]).split())


def test_boxes_end_with_paragraphs_and_have_room_for_more():
    form = Form(asking(param(REPORT, type="string")))

    assert [block["label"]["text"] for block in form.inputs] == [f"field ({n} of 5)" for n in range(1, 6)]
    for shown in map(form.value, form.inputs):
        assert shown.startswith("Paragraph") and shown.endswith("End.") and len(shown) <= 2_400


def test_a_cleared_box_deletes_its_part_and_the_whole_is_checked():
    form = Form(asking(param(REPORT, type="string", minLength=7_000)))
    second = form.value(form.input("field (2 of 5)"))

    assert form.enter(None, "field (2 of 5)").submit().values == {"field": REPORT.replace(f"{second}\n\n", "")}
    assert form.enter(None, "field (3 of 5)").submit().by_block == {"field:0": "Enter 7000 or more characters."}


def test_a_text_is_editable_up_to_what_a_modal_holds():
    assert len(Form(asking(param(REPORT * 19, type="string"))).inputs) > 75


def test_a_long_list_and_a_long_object_are_editable():
    rows = [f"row {number}" for number in range(900)]
    for default in (rows, dict.fromkeys(rows, 1)):
        form = Form(asking(param(default)))
        last = form.inputs[-1]
        form.put(last, form.value(last).replace("row 899", "last row"))

        assert list(form.submit().values["field"]) == [*rows[:-1], "last row"]


def test_an_edit_of_a_long_text_is_shown_as_a_diff():
    edited = Answer(options=("OK",), values={"field": REPORT.replace("Paragraph 20.", "Section 20.")})

    blocks, cut = answer_blocks(asking(param(REPORT, type="string")), edited, max_size=4_000, max_blocks=1)

    styled = [each for each in blocks[0]["elements"][1]["elements"] if "style" in each]
    assert [(each["text"], *each["style"]) for each in styled] == [("Paragraph", "strike"), ("Section", "bold")]
    assert cut and "Paragraph 5." not in visible_text(blocks)


def ticket_form():
    default = '{"title":"Läuft","priority":1}'
    return Form(asking(param(default, type="string", contentMediaType="application/json", contentSchema=TICKET)))


def test_json_in_a_string_is_indented_to_edit_and_goes_back_as_it_came():
    form = ticket_form()
    shown = form.value(form.input())

    assert shown == json.dumps({"title": "Läuft", "priority": 1}, indent=2, ensure_ascii=False)
    assert form.submit().values == {"field": '{"title":"Läuft","priority":1}'}
    assert form.enter(shown.replace("1", "2")).submit().values == {"field": '{"title":"Läuft","priority":2}'}


@pytest.mark.parametrize(
    ("typed", "error"),
    [
        ('{"priority": 1', "not valid JSON"),
        ('{"priority": "high"}', "whole number"),
        ("{}", "missing"),
        (None, "needs"),
    ],
)
def test_json_in_a_string_is_checked(typed, error):
    assert error in ticket_form().enter(typed).submit().by_block["field:0"]
