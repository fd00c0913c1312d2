"""Votes as a card shows them: a count or a checklist, and each voter's reason."""

from collections.abc import Sequence

from hitl_slack.names import is_group_id, is_user_id
from hitl_slack_bot.core.request import Vote
from hitl_slack_bot.core.rules import Policy
from hitl_slack_bot.core.sign_off import Step, checklist
from hitl_slack_bot.core.wording import count, shorten
from hitl_slack_bot.slack.blocks import Block, people, span

_MOST_NAMED = 5


def voters(votes: Sequence[Vote]) -> list[Block]:
    """For votes that `sign_off.with_parts` has marked."""
    named: list[Block] = []
    for vote in votes:
        roles = ", ".join(filter(None, [vote.part, "deputy" if vote.deputy else None]))
        named += [span(", "), *people([vote.user]), *([span(f" ({roles})")] if roles else [])]
    return named[1:]


def checklist_lines(rules: Policy, votes: Sequence[Vote]) -> list[Block]:
    lines: list[Block] = []
    for step in checklist(rules, votes):
        icon = "✅" if not step.missing else "⏳" if step.is_open else "▫️"
        lines += [span(f"\n{icon} "), span(f"{step.part.name}: ", bold=True)]
        lines += voters([vote.but(deputy=bool({"", step.id} & set(vote.deputy_for))) for vote in step.signed])
        if step.missing:
            lines += [*([span(" · ")] if step.signed else []), *_awaited(step, rules, mention=bool(votes))]
    return lines


def reason_lines(votes: Sequence[Vote], room: int) -> tuple[list[Block], bool]:
    """Also gives whether any had to be shortened to share `room` characters."""
    given = [(vote.user, vote.reason) for vote in votes if vote.reason]
    each = max(room // max(len(given), 1), 20)
    lines = [
        part for user, reason in given for part in (span("\n"), *people([user]), span(f": “{shorten(reason, each)}”"))
    ]
    return lines, any(len(reason) > each for _, reason in given)


def _awaited(step: Step, rules: Policy, *, mention: bool) -> list[Block]:
    """A mention in a new message notifies, so people are named by id only once a vote has made the card an edit."""
    if step.after:
        return [span(f"opens after {step.after.name}")]
    signed = {vote.user for vote in step.signed}
    names = [name for name in dict.fromkeys(rules.signers(step.id, step.part)) if name not in signed]
    shown = [shorten(name, 60) for name in names if mention or not (is_user_id(name) or is_group_id(name))][
        :_MOST_NAMED
    ]
    if not shown:
        return [span(f"waits for {count(step.missing, 'approver')}")]
    return [
        span(f"waits for {step.missing} of "),
        *people(shown),
        *([span(" and others")] if len(shown) < len(names) else []),
    ]
