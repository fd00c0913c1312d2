import pytest

from hitl_slack_bot.core.form import default_answer, has_fields, problems
from hitl_slack_bot.core.question import APPROVE, REJECT, Answer
from hitl_slack_bot.slack.form import answer_blocks
from hitl_slack_demo.sandbox.validation import visible_text
from tests.slack.form.filling import Form, asking, exactly, param

SIZES = {"enum": [1, True, "max"], "values_display": {"true": "Any"}}
TICKET = param("", key="ticket", type="string", minLength=3)
NOTE = param("", key="note", type="string")


@pytest.mark.parametrize(
    ("field", "element", "entry", "value"),
    [
        (param("", type="string"), "plain_text_input", " 007 ", "007"),
        (param("", type="string", format="multiline"), "plain_text_input", "a\r\n b", "a\n b"),
        (param("eu", type="string", examples=["eu"]), "plain_text_input", "moon", "moon"),
        (param("old", type="string"), "plain_text_input", None, ""),
        (param("old", type=["string", "null"]), "plain_text_input", None, None),
        (param(1, type="integer"), "number_input", " 12 ", 12),
        (param(2**60, type="integer"), "plain_text_input", str(2**60 + 1), 2**60 + 1),
        (param(2.0, type="number"), "number_input", "2", 2.0),
        (param(2, type="number"), "number_input", ".5", 0.5),
        (param(None, anyOf=[{"type": "integer"}, {"type": "null"}]), "number_input", "3", 3),
        (param(True, type="boolean"), "checkboxes", [], False),
        (param(None, type=["boolean", "null"]), "static_select", "No", False),
        (param(1, **SIZES), "radio_buttons", "Any", True),
        (param(0, enum=list(range(300))), "external_select", "299", 299),
        (param([], type="array", items={"enum": [1, 2]}), "checkboxes", ["2"], [2]),
        (param(["own"], type="array", examples=["a"]), "checkboxes", ["own", "a"], ["own", "a"]),
        (param([], type="array"), "plain_text_input", " a \r\n\r\nb\n", ["a", "b"]),
        (param([1], type="array"), "plain_text_input", "[2.0]", [2.0]),
        (param({}, type="object"), "plain_text_input", '\ufeff{"a": null}', {"a": None}),
        (param("a", type=["string", "integer"]), "plain_text_input", "5", 5),
        (param("a", type=["string", "integer"]), "plain_text_input", "1234e5", "1234e5"),
        (param("a", type=["string", "integer"]), "plain_text_input", "1.0", "1.0"),
        (param("a", type=["string", "number"]), "plain_text_input", "1.10", "1.10"),
        (param("a", type=["string", "number"]), "plain_text_input", "1.1", 1.1),
        (param(3, oneOf=[{"type": "integer"}, {"type": "null"}]), "number_input", None, None),
        (param("a", anyOf=[{"type": "string"}, {"type": "integer"}, {"type": "null"}]), "plain_text_input", None, None),
        (param([], type="array"), "plain_text_input", "[draft] a\n[1]", ["[draft] a", "[1]"]),
        (param(None), "plain_text_input", "5", "5"),
        (param("2027-01-01", type="string", format="date"), "datepicker", "2028-02-29", "2028-02-29"),
        (param("2027-01-01", type=["string", "null"], format="date"), "datepicker", None, None),
        (param("01:02:03", type="string", format="time"), "timepicker", "17:45", "17:45:00"),
        (param(None, type="string", format="date-time"), "datetimepicker", 1800000000, "2027-01-15T08:00:00+00:00"),
        (param("PT1M", type="string", format="duration"), "plain_text_input", "P2D", "P2D"),
    ],
)
def test_each_type_has_its_input_and_keeps_its_type(field, element, entry, value):
    form = Form(asking(field)).enter(entry)

    assert form.input()["element"]["type"] == element
    assert exactly(form.submit().values) == exactly({"field": value})


@pytest.mark.parametrize(
    ("field", "entry", "message"),
    [
        (param(1, type="integer", maximum=9), "10", "9 or less"),
        (param(1, type="integer"), "1.5", "whole number"),
        (param(1, type="integer"), "9" * 30, "too large"),
        (param(1, type="number"), "1,5", "comma"),
        (param(1, type="number"), "1e999", "finite"),
        (param(1, type="number"), None, "needs a value"),
        (param(1, type="number"), "9007199254740993.0", "rounded"),
        (param({}, type="object"), '{"a": 1e-400}', "rounded"),
        (param({}, type="object"), f'{{"a": 1e-{"9" * 30}}}', "exponent"),
        (param({}, type="object"), '{\xa0"a": 1}', "non-breaking"),
        (param([], type="array"), '["a", "b"]', "one item on each line"),
        (param({}, type="object"), "{“a”: 1}", "curly"),
        (param({}, type="object"), "{'a': 1}", "single"),
        (param({}, type="object"), '{"a": 1, "a": 2}', "twice"),
        (param({}, type="object"), '{"a": NaN}', "finite"),
        (param({}, type="object"), '{"a": [{"__id__": 1}]}', "reserves"),
        (param({}, type="object"), r'{"a": "\u0000"}', "cannot store"),
        (param({}, type="object"), r'{"\ud83d": 1}', "cannot store"),
        (param({}, type="object"), "[" * 3000, "nesting"),
        (param({}, type="object", properties={"n": {"type": "integer"}}), '{"n": ""}', "In “n”: Enter a whole"),
        (param({}, type="object", patternProperties={"^a": {}}, additionalProperties=False), '{"b": 1}', "Remove"),
        (param("PT1M", type="string", format="duration"), "1 minute", "ISO 8601"),
        (param("a", type="string", pattern=r"^\w+$"), "कि", "pattern"),
        (param("a", type="string", pattern="^(a|aa)+$"), "a" * 200 + "!", "could not be checked"),
    ],
)
def test_a_refused_entry_gets_a_message_on_its_field(field, entry, message):
    form = Form(asking(field)).enter(entry)

    assert message in form.submit().by_block[form.input()["block_id"]]


@pytest.mark.parametrize("default", [1.2345678901234567e18, 1e23, 1e-30, 0.1 + 0.2])
def test_an_untouched_float_of_any_size_is_sent_as_it_is(default):
    assert exactly(Form(asking(param(default, type="number"))).submit().values) == exactly({"field": default})


def test_a_default_too_long_to_edit_is_shown_whole_and_sent_unchanged():
    draft = ("A line of the draft." * 76 + "\n\n") * 100
    form = Form(asking(param(draft, type="string")))

    assert form.inputs == []
    assert draft in form.text
    assert form.submit().values == {"field": draft}


def test_a_constant_is_sent_and_never_shown():
    question = asking(param(None, const="call-9"))
    answer = default_answer(question, ("OK",))

    assert not has_fields(question)
    assert answer.values == {"field": "call-9"}
    assert answer_blocks(question, answer, max_size=1000, max_blocks=1) == ([], False)


def test_titles_sections_and_descriptions_are_shown():
    form = Form(asking(param(1, title="Workers", section="Scale", description_md="Keep it **low**"), NOTE))

    assert form.text.splitlines() == ["Release the build?", "note", "Scale", "Workers", "Keep it low"]


@pytest.mark.parametrize("ticket", [TICKET, param(None, key="ticket", type="string")])
def test_a_default_that_breaks_its_schema_is_required_to_approve(ticket):
    form = Form(asking(ticket, options=(APPROVE, REJECT)), chosen=0)

    assert form.objections() == ["Please complete this required field."]
    assert list(form.submit().by_block.values()) == ["This field needs a value."]
    assert form.enter("T-1", "ticket").submit().values == {"ticket": "T-1"}


def test_rejecting_demands_no_field_and_the_form_says_what_is_then_lost():
    question = asking(TICKET, NOTE, options=(APPROVE, REJECT))
    form = Form(question).enter(REJECT, "Choose one").enter("Too late", "note")

    assert form.objections() == []
    assert "without filling in “ticket”, but Airflow then keeps nothing" in form.text
    assert form.submit() == default_answer(question, (REJECT,)) == Answer(options=(REJECT,))
    assert problems(question, form.submit()) == []
    assert form.enter("T-1", "ticket").submit().values == {"ticket": "T-1", "note": "Too late"}


def test_a_closed_card_names_choices_leaves_out_secrets_and_cuts_the_longest_value():
    question = asking(param(1, key="size", **SIZES), NOTE, param("", key="token", format="password"))
    answer = Answer(options=("OK",), values={"size": True, "note": "word " * 2000, "token": "hunter2"})

    card, cut = answer_blocks(question, answer, max_size=1000, max_blocks=5)
    modal, still_cut = answer_blocks(question, answer, max_size=200_000, max_blocks=90, in_modal=True)

    assert (cut, still_cut) == (True, False)
    assert visible_text(card).startswith("size: Any\nnote: \nword word")
    assert visible_text(modal) == "size: Any\nnote: \n" + "word " * 2000


def test_a_value_cannot_be_made_to_read_as_another_by_reordering_it():
    answer = Answer(options=("OK",), values={"note": "Pay \u202e0001"})

    card, _ = answer_blocks(asking(NOTE), answer, max_size=1000, max_blocks=5)

    assert visible_text(card) == "note: Pay ⟨U+202E⟩0001"
