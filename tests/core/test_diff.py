from hypothesis import given
from hypothesis import strategies as st

from hitl_slack_bot.core.diff import changes
from hitl_slack_bot.slack.diff import diff_quote, in_context
from hitl_slack_demo.sandbox.validation import visible_text

texts = st.builds(str.__mul__, st.text("ab語 .\r\n", max_size=12), st.sampled_from([1, 1, 300]))
REPORT = "".join(f"Line {number} agrees.\n" for number in range(3_000))


@given(texts, texts)
def test_the_changes_spell_both_texts(old, new):
    found = changes(old, new)

    assert "".join(text for kind, text in found if kind != "added") == old
    assert "".join(text for kind, text in found if kind != "removed") == new


def test_small_edits_far_apart_in_a_long_text_stay_small():
    edited = REPORT.replace("Line 3 agrees.\n", "").replace("2900 agrees", "2900 differs")

    found = [change for change in changes(REPORT, edited) if change.kind != "same"]

    assert found == [("removed", "Line 3 agrees.\n"), ("removed", "agrees"), ("added", "differs")]


def test_a_diff_shows_each_change_with_a_little_of_the_text_around_it():
    edited = REPORT.replace("1500 agrees.\n", "1500 differs.\n\n")

    quote = diff_quote(in_context(changes(REPORT, edited)), 1_000)

    styled = [(each["text"], *each["style"]) for each in quote["elements"] if "style" in each]
    assert styled[:2] == [("agrees", "strike"), ("differs", "bold")]
    assert "↵" in styled[-1][0]
    assert "Line 1499" in visible_text(quote)
    assert "Line 1400" not in visible_text(quote)
