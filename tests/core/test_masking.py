"""Finding a secret by comparing a text with Airflow's masked copy."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.snapshot import MaskedCopy
from hitl_slack_bot.sources.hitl import masking

KEY = "eyJh.bGci.OiJI"


def masked_body(body, field, copy, truncated=False):
    question = Question(subject="Go?", body=body, options=("Yes",))
    copies = {field: MaskedCopy(text=copy, truncated=truncated)}
    secrets = masking.find_secrets(question, None, copies)
    shown = masking.without_secrets(question, secrets, ())
    return None if masking.unlocated(question, copies) else shown.body


@pytest.mark.parametrize(
    ("prompt", "shown"),
    [
        ("Call with *** and report back", "Prompt: Call with *** and report back\n\nOutput"),
        ("Call with ***", "Prompt: Call with ***\n\nOutput"),
        ("Call with ***.", "Prompt: Call with ***.\n\nOutput"),
        ("*** is the key to use", "*** is the key to use\n\nOutput"),
    ],
)
def test_a_secret_is_found_in_a_field_that_the_body_quotes(prompt, shown):
    assert masked_body(f"Prompt: {prompt.replace('***', KEY)}\n\nOutput", "prompt", prompt) == shown


@pytest.mark.parametrize("copy", ["***", "Log in with *** first"])
def test_a_field_that_the_body_does_not_quote_changes_nothing(copy):
    assert masked_body("Publish the report", "command", copy) == "Publish the report"


@given(st.lists(st.text("xyz .*\n", max_size=30), min_size=2, max_size=4), st.integers(0, 100))
def test_wherever_the_copy_is_cut_a_secret_whose_mask_it_shows_is_gone(pieces, kept):
    pieces = [f"{piece} " for piece in pieces]
    body, copy = KEY.join(pieces), "***".join(pieces)
    cut = copy[: len(pieces[0]) + 1 + kept]
    shown = masked_body(body, "body", cut, truncated=cut != copy) or ""
    up_to_first_secret = shown[: len(pieces[0]) + len(KEY)]
    assert not any(part in up_to_first_secret for part in KEY.split("."))
    if cut == copy:
        assert not any(part in shown for part in KEY.split("."))
