"""Asking for the reason that a rule requires."""

from typing import Any

from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack.blocks import Block, modal, paragraph, plain, span

BLOCK = "hitl-reason"
BLANK = {"response_action": "errors", "errors": {BLOCK: "Say why, in a few words."}}

_LONGEST = 1_000


def reason_input() -> Block:
    element = {"type": "plain_text_input", "action_id": BLOCK, "multiline": True, "max_length": _LONGEST}
    hint = plain("Shown on the card, and kept in the audit.")
    return {"type": "input", "block_id": BLOCK, "label": plain("Your reason"), "hint": hint, "element": element}


def reason_view(subject: str, choice: str, **more: Any) -> Block:
    """For agreeing to an answer whose values are fixed."""
    layout = [
        paragraph(span(shorten(subject, 1_000), bold=True)),
        paragraph(span(f"You agree to {shorten(choice, 1_000)}.")),
    ]
    return modal("Your answer", [*layout, reason_input()], submit="Agree", **more)


def reason_in(view: dict[str, Any]) -> str | None:
    """None if the form did not ask for one, and "" if it was left blank."""
    entered = view["state"]["values"].get(BLOCK)
    return entered and (entered[BLOCK].get("value") or "").strip()
