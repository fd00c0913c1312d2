"""A request's options as people see them. Slack is given indexes, so the option sent is always the original."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from os.path import commonprefix
from typing import Literal

from hitl_slack_bot.core.form import has_fields
from hitl_slack_bot.core.form.values import one_line
from hitl_slack_bot.core.question import APPROVE, REJECT, Question
from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack.blocks import OPTION_TEXT, SECTION_TEXT, Block, paragraph, size, span

MAX_BUTTONS = 5
_LEGEND_SIZE = 2_000
# Slack's clients clip a button's text at about this length, well short of what the API takes.
_BUTTON_SHOWS = 30
_DEFAULT_MARK = " (default)"


def offered(question: Question, withheld: Collection[str] = ()) -> list[int]:
    first: dict[str, int] = {}
    for index, option in enumerate(question.options):
        first.setdefault(option, index)
    return [index for option, index in first.items() if option not in withheld]


def names(question: Question, withheld: Collection[str] = ()) -> dict[int, str]:
    """Each option whole, on one line."""
    return {index: one_line(question.options[index]) for index in offered(question, withheld)}


def labels(question: Question, limit: int = OPTION_TEXT) -> dict[int, str]:
    whole = names(question)
    defaults = set(question.defaults)
    # Approve and Reject get no "(default)" mark: their card already says which is the default.
    marks_defaults = len(whole) > 1 and not question.is_approval
    return distinct(whole, limit, {index for index in whole if marks_defaults and question.options[index] in defaults})


def distinct(whole: Mapping[int, str], limit: int = OPTION_TEXT, defaults: Collection[int] = ()) -> dict[int, str]:
    """Labels within the limit, no two the same."""

    def fit(index: int, text: str, number: str = "") -> str:
        mark = _DEFAULT_MARK if index in defaults else ""
        return number + shorten(text, max(limit - len(number) - len(mark), 1)) + mark

    alike = defaultdict(list)
    for index, name in whole.items():
        alike[shorten(name, limit)].append(index)
    texts = dict(whole)
    for group in alike.values():
        shared, kept = len(commonprefix([whole[index] for index in group])), limit // 5  # noqa: RUF071
        if len(group) > 1 and shared > 2 * kept and len(whole[group[0]]) > limit:
            # They differ only in the part that was cut, so show the text from just before the difference.
            texts |= {index: f"{whole[index][:kept]}…{whole[index][shared - kept :]}" for index in group}
    short = {index: fit(index, text) for index, text in texts.items()}
    if len(set(short.values())) == len(short):
        return short
    return {index: fit(index, text, f"{place}. ") for place, (index, text) in enumerate(texts.items(), 1)}


def fits_buttons(question: Question, withheld: Collection[str] = ()) -> bool:
    is_only_a_form = len(set(question.options)) == 1 and has_fields(question)
    if question.multiple or is_only_a_form or not 0 < len(offered(question, withheld)) <= MAX_BUTTONS:
        return False
    return size(legend(question, withheld)) <= _LEGEND_SIZE


def option_style(question: Question, index: int) -> Literal["primary", "danger"] | None:
    option = question.options[index]
    if option == REJECT:
        return "danger"
    leading = (APPROVE,) if APPROVE in question.options else question.defaults or question.options
    return "primary" if set(leading) == {option} else None


def legend(question: Question, withheld: Collection[str] = ()) -> list[Block]:
    """The options that a button cannot show whole."""
    return written_out(names(question, withheld), labels(question), longer_than=_BUTTON_SHOWS)


def written_out(whole: Mapping[int, str], short: Mapping[int, str], longer_than: int = OPTION_TEXT) -> list[Block]:
    """One block with the full name of each option whose label is cut, numbered as the labels are."""
    cut = [index for index, name in whole.items() if len(name) > longer_than or name not in short[index]]
    if not cut:
        return []
    numbers = {index: f"{place}. " for place, index in enumerate(short, 1)}
    numbered = all(short[index].startswith(number) for index, number in numbers.items())
    lines = "".join(f"\n{numbers[index] if numbered else '• '}{whole[index]}" for index in cut)
    return [paragraph(span("In full", bold=True), *spans(lines))]


def spans(text: str) -> list[Block]:
    """Text of any length, split into spans no longer than Slack's limit for a section."""
    return [span(text[start : start + SECTION_TEXT]) for start in range(0, len(text), SECTION_TEXT)]
