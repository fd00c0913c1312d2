"""Asking for the reason that a rule requires, or that an agent is told."""

from typing import Any

from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.rules import Policy
from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack.blocks import Block, modal, paragraph, plain, span

BLOCK = "hitl-reason"
BLANK = {"response_action": "errors", "errors": {BLOCK: "Say why, in a few words."}}

_LONGEST = 1_000


def reason_input() -> Block:
    element = {"type": "plain_text_input", "action_id": BLOCK, "multiline": True, "max_length": _LONGEST}
    hint = plain("Shown on the card, and kept in the audit.")
    return {"type": "input", "block_id": BLOCK, "label": plain("Your reason"), "hint": hint, "element": element}


def reason_inputs(rules: Policy, question: Question, options: tuple[str, ...]) -> list[Block]:
    """At most one box, which serves both the rule and the agent."""
    if question.takes_reason(options):
        hint = plain("The agent is told this, and carries on. Also shown on the card, and kept in the audit.")
        return [reason_input() | {"hint": hint, "optional": not rules.needs_reason(question, options)}]
    return [reason_input()] if rules.needs_reason(question, options) else []


def reason_view(subject: str, choice: str, **more: Any) -> Block:
    """For agreeing to an answer whose values are fixed."""
    layout = [
        paragraph(span(shorten(subject, 1_000), bold=True)),
        paragraph(span(f"You agree to {shorten(choice, 1_000)}.")),
    ]
    return modal("Your answer", [*layout, reason_input()], submit="Agree", **more)


def reason_in(view: dict[str, Any]) -> str | None:
    """None if none was given and the form required none, and "" if a required one was left blank."""
    entered = view["state"]["values"].get(BLOCK)
    reason: str | None = entered and (entered[BLOCK].get("value") or "").strip()
    is_optional = any(block.get("block_id") == BLOCK and block.get("optional") for block in view["blocks"])
    return reason or None if is_optional else reason
