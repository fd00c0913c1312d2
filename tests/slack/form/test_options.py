from hitl_slack_bot.core.question import APPROVE, REJECT
from hitl_slack_bot.slack.options import fits_buttons, labels, legend, offered, option_style
from hitl_slack_demo.sandbox.validation import visible_text
from tests.slack.form.filling import Form, asking, param


def test_repeats_are_offered_once_and_spacing_shows():
    question = asking(options=("run", "run", "run ", "", "halt"), defaults=("halt",))

    assert labels(question) == {0: "run", 2: '"run "', 3: "(empty)", 4: "halt (default)"}
    assert offered(question, withheld=["run"]) == [2, 3, 4]


def test_options_that_differ_only_in_the_middle_show_the_difference_and_can_be_read_whole():
    options = tuple(f"{'Move the data ' * 6}to {place} {'and check it ' * 6}again" for place in ("Oslo", "Lima"))
    question = asking(options=options)

    assert ["Oslo" in label for label in labels(question).values()] == [True, False]
    assert all(option in visible_text(legend(question)) and option in Form(question).text for option in options)
    assert Form(question).enter(labels(question)[1], "Choose one").submit().options == options[1:]


def test_buttons_are_for_a_single_choice_among_a_few():
    assert fits_buttons(asking(options=tuple("abcde")))
    assert fits_buttons(asking(param(1), options=(APPROVE, REJECT)), withheld=[APPROVE])
    assert not fits_buttons(asking(options=tuple("abcdef")))
    assert not fits_buttons(asking(options=tuple("ab"), multiple=True))
    assert not fits_buttons(asking(param(1)))
    assert not fits_buttons(asking(options=("a" * 3000, "b")))


def test_approve_reject_and_the_default_are_styled():
    approval, choice = asking(options=(APPROVE, REJECT)), asking(options=("a", "b"), defaults=("b",))

    assert [option_style(approval, index) for index in (0, 1)] == ["primary", "danger"]
    assert [option_style(choice, index) for index in (0, 1)] == [None, "primary"]


def test_search_reaches_an_option_that_thousands_of_others_contain():
    form = Form(asking(options=(*(f"job {n}" for n in range(9_999)), "job"), multiple=True))

    assert len(form.options(form.inputs[0], "JOB")) == 100
    assert form.enter(["job", "job 77"], "Choose one or more").submit().options == ("job 77", "job")


def test_a_pick_that_is_withheld_after_the_form_opened_never_becomes_the_other_option():
    form = Form(asking(options=(APPROVE, REJECT))).enter(APPROVE, "Choose one")
    form.withheld = [APPROVE]

    assert list(form.submit().by_block) == [form.inputs[0]["block_id"]]
