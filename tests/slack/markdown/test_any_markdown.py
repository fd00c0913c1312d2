from hypothesis import given, settings
from hypothesis import strategies as st

from hitl_slack_bot.slack.blocks import MESSAGE_SIZE, size
from hitl_slack_bot.slack.markdown import markdown_blocks
from hitl_slack_demo.sandbox.validation import pings_in, problems_in, visible_text

MARKUP = st.sampled_from(
    [
        *["\n", "\n\n", "\r\n", " ", "    ", "\t", "\n# ", "\n- ", "\n  - ", "\n0. ", "\n3. ", "\n> ", "> ", "- "],
        *["*", "**", "~~", "`", "\n```\n", "\n---\n", "[", "]", "![", "](", ")", '"', "]: ", "\\", "[ ] ", "|"],
        *["\n\n|a|b|\n|-|:-:|\n", "\n|", "<!--", "-->", "<b>", "https://a.test/", "http://", "&#0;", "\u202e", "日本"],
        *["<!channel>", "<@U012AB3CD>", "@here", "<https://a.test|b>", "\ud800"],
    ]
)
WORD = object()
quick = settings(derandomize=True, deadline=None, max_examples=300, database=None)


@quick
@given(
    st.lists(MARKUP | st.text(max_size=8), min_size=5, max_size=80).map("".join),
    st.integers(2, 600) | st.integers(2, MESSAGE_SIZE),
    st.integers(0, 5),
    st.booleans(),
)
def test_any_text_gives_accepted_blocks_within_budget_and_no_ping(body, max_size, max_blocks, in_modal):
    blocks, _ = markdown_blocks(body, max_size=max_size, max_blocks=max_blocks, in_modal=in_modal)
    assert size(blocks) <= max_size
    assert len(blocks) <= max_blocks
    assert not problems_in(blocks, "modal" if in_modal else "message")
    assert not pings_in({"blocks": blocks})


@quick
@given(st.lists(MARKUP | st.just(WORD), min_size=10, max_size=60), st.integers(200, MESSAGE_SIZE), st.booleans())
def test_every_word_is_visible_unless_the_body_is_said_to_be_cut(parts, max_size, in_modal):
    words = {place: f"Word{place}x" for place, part in enumerate(parts) if part is WORD}
    body = "".join(words.get(place, part) for place, part in enumerate(parts))
    blocks, is_cut = markdown_blocks(body, max_size=max_size, max_blocks=5, in_modal=in_modal)
    seen = visible_text({"blocks": blocks}).lower()
    assert is_cut or [word for word in words.values() if word.lower() not in seen] == []
