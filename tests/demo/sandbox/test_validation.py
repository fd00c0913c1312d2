import pytest

from hitl_slack_demo.sandbox.validation import pings_in, problems_in, problems_in_view, visible_text
from tests.demo.sandbox.gallery import (
    CARD,
    FORM,
    actions,
    button,
    field,
    modal,
    mrkdwn,
    option,
    part,
    plain,
    rich,
    section,
    table,
    words,
)


def options(count):
    return [option(f"o{number}") for number in range(count)]


def marked(text, **more):
    return {"type": "section", "text": mrkdwn(text, **more)}


def test_the_gallery_is_accepted():
    assert problems_in(CARD, "message") == []
    assert problems_in_view(FORM) == []


LIMITS = {
    "blocks in a message": (50, lambda n: [{"type": "divider"}] * n),
    "section text": (3000, lambda n: [section("é" * n)]),
    "section fields": (10, lambda n: [{"type": "section", "fields": [plain("x")] * n}]),
    "header": (150, lambda n: [{"type": "header", "text": plain("x" * n)}]),
    "context": (10, lambda n: [{"type": "context", "elements": [plain("x")] * n}]),
    "actions": (25, lambda n: [actions(*(button(str(i)) for i in range(n)))]),
    "button text": (75, lambda n: [actions(button("x" * n))]),
    "button value": (2000, lambda n: [actions(button("x", value="x" * n))]),
    "block id": (255, lambda n: [{"type": "divider", "block_id": "x" * n}]),
    "option text": (75, lambda n: [field("x", "static_select", options=[option("x" * n)])]),
    "select": (100, lambda n: [field("x", "static_select", options=options(n))]),
    "radio buttons": (10, lambda n: [field("x", "radio_buttons", options=options(n))]),
    "text input": (3000, lambda n: [field("x", "plain_text_input", initial_value="x" * n)]),
    "table rows": (100, lambda n: [table(*[["x"]] * n)]),
    "table columns": (20, lambda n: [table(["x"] * n)]),
    "table text": (10_000, lambda n: [table(["x" * n])]),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_exact(name):
    limit, build = LIMITS[name]
    assert problems_in(build(limit), "message") == []
    assert problems_in(build(limit + 1), "message") != []


@pytest.mark.parametrize(
    ("blocks", "reason"),
    [
        ("text", "must be an array"),
        ([None], "must be an object"),
        ([{"type": "carousel"}], "unsupported type"),
        ([{"type": "divider", "colour": "red"}], "additional property colour"),
        ([{"type": "section"}], "text or fields"),
        ([section("")], "must not be empty"),
        ([rich(part(words("")))], "must not be empty"),
        ([rich(part())], "at least 1"),
        ([actions()], "at least 1"),
        ([{"type": "header", "text": mrkdwn("x")}], "unsupported type mrkdwn"),
        ([section("x") | {"block_id": "same"}] * 2, "block_id 'same'"),
        ([actions(button("x"), button("x"))], "action_id 'x'"),
        ([actions(button("x", url="/dags"))], "valid URL"),
        ([actions(button("x", url="https://example.com/a b"))], "valid URL"),
        ([field("x", "checkboxes", options=options(1) * 2)], "option value"),
        ([field("x", "checkboxes", options=options(1), initial_options=[])], "at least 1"),
        ([field("x", "static_select", options=options(1), initial_option=option("O0"))], "exactly match"),
        ([field("x", "datepicker", initial_date="2027-02-30")], "YYYY-MM-DD"),
        ([field("x", "timepicker", initial_time="09:30:00")], "HH:mm"),
        ([field("x", "datetimepicker", initial_date_time=0)], "integer"),
        ([field("x", "number_input", is_decimal_allowed=True, initial_value=3)], "as a string"),
        ([field("x", "number_input", is_decimal_allowed=False, initial_value="1.5")], "is_decimal_allowed"),
        ([field("x", "url_text_input")], "not supported on the message"),
        ([table(["x"]), table(["y"])], "only one table"),
        ([section("x" * 3000)] * 4, "msg_blocks_too_long"),
    ],
)
def test_a_message_is_refused_with_the_reason(blocks, reason):
    [problem] = problems_in(blocks, "message")
    assert reason in problem


@pytest.mark.parametrize(
    ("view", "reason"),
    [
        (modal(title="x" * 25), "at most 24"),
        (modal(private_metadata="x" * 3001), "at most 3000"),
        (modal(table(["x"])), "table is not supported"),
        (modal({"type": "markdown", "text": "x"}), "markdown is not supported"),
        (modal(*[section("x")] * 101), "at most 100"),
        (modal(*[section("x" * 3000)] * 90), "view_too_large"),
        ({"type": "modal", "title": plain("x"), "blocks": [field("x", "datepicker")]}, "must define submit"),
    ],
)
def test_a_view_is_refused_with_the_reason(view, reason):
    [problem] = problems_in_view(view)
    assert reason in problem


@pytest.mark.parametrize(
    ("payload", "pings"),
    [
        ({"text": "<!channel> <@U1|x> <!subteam^S1>"}, ["channel", "U1", "S1"]),
        ({"text": "&lt;!channel&gt; @here"}, []),
        ({"text": "@here", "link_names": True}, ["here"]),
        ([marked("@here, @oncall and a@example.com")], ["here", "@oncall"]),
        ([marked("@here <@U1>", verbatim=True)], ["U1"]),
        ([{"type": "markdown", "text": "<!everyone>"}], ["everyone"]),
        ([section("<!channel> @here"), rich(part(words("<@U1> @here")))], []),
        (CARD, ["U0REQUESTER", "S0RELEASE", "here", "U0VIEWER"]),
    ],
)
def test_who_is_pinged(payload, pings):
    assert pings_in(payload) == pings


def test_visible_text_is_what_a_reader_sees():
    blocks = [marked("<https://example.com|Notes> &amp; <@U1>"), rich(part(words("a"), words("b"))), table(["c", "d"])]
    assert visible_text([*blocks, actions(button("Go", value="hidden"))]) == "Notes & @U1\nab\nc | d\nGo"
