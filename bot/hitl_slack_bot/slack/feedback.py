"""Asking what an agent should change in its draft."""

from typing import Any

from hitl_slack_bot.core.question import Question
from hitl_slack_bot.slack import reason
from hitl_slack_bot.slack.blocks import INPUT_TEXT, Block, modal, paragraph, plain, span
from hitl_slack_bot.slack.quoting import quote

LAST_DRAFT = "This is the last draft that the task allows. Asking for changes fails the task."

_DRAFT_SIZE = 12_000


def feedback_view(question: Question, **more: Any) -> Block:
    """The feedback is read back as the answer's reason."""
    assert question.draft
    box = reason.reason_input()
    box["element"]["max_length"] = INPUT_TEXT
    box |= {"label": plain("What should change?"), "hint": plain("Sent to the agent, and kept in the thread.")}
    draft, is_cut = quote(question.body, _DRAFT_SIZE)
    heading = paragraph(span(f"{question.subject}{' (its beginning)' if is_cut else ''}", bold=True))
    if question.draft.is_last:
        warning = paragraph(span(f"⚠️ {LAST_DRAFT}", bold=True))
        return modal("Ask for changes", [warning, box, heading, *draft], submit="Send and fail the task", **more)
    return modal("Ask for changes", [box, heading, *draft], submit="Send", **more)
