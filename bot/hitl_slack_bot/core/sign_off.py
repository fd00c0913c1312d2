"""How far the votes go towards each part of a sign-off. One person fills one place."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from hitl_slack.matching import fill
from hitl_slack.rules import Part
from hitl_slack_bot.core.request import Request, Vote
from hitl_slack_bot.core.rules import Policy

Use = Literal["counts", "too_early", "not_needed"]


@dataclass(frozen=True)
class Step:
    """One line of the checklist."""

    id: str
    part: Part
    signed: tuple[Vote, ...]
    after: Part | None
    """The part that must be met before this one opens."""

    @property
    def missing(self) -> int:
        return self.part.approvals - len(self.signed)

    @property
    def is_open(self) -> bool:
        return self.missing > 0 and self.after is None


def checklist(rules: Policy, votes: Sequence[Vote]) -> list[Step]:
    return [step for parts in rules.sign_offs for step in _steps(parts, votes, rules.in_order)]


def with_open_parts(request: Request, rules: Policy) -> Request:
    takes_turns = rules.in_order and not (request.outcome or request.why_no_buttons)
    names = {step.part.name for step in checklist(rules, request.votes) if step.is_open} if takes_turns else ()
    return request.but(open_parts=tuple(sorted(names)))


def is_met(rules: Policy, votes: Sequence[Vote]) -> bool:
    return len(votes) >= rules.approvals and not any(step.missing for step in checklist(rules, votes))


def use_of(rules: Policy, votes: Sequence[Vote], fits: tuple[str, ...]) -> Use:
    """What one more vote would do, from someone who may sign for these parts."""
    with_it = [*votes, Vote(user="(new)", identity="", fits=fits)]
    gains = [
        before
        for before, after in zip(checklist(rules, votes), checklist(rules, with_it), strict=True)
        if after.missing < before.missing
    ]
    if gains:
        return "counts" if any(step.is_open for step in gains) else "too_early"
    # A vote that fills no place counts only where `approvals` asks for more people than the parts will bring.
    to_come = [sum(step.missing for step in _steps(parts, votes, False)) for parts in rules.sign_offs]
    return "counts" if len(votes) + max(to_come, default=0) < rules.approvals else "not_needed"


def parts_of(rules: Policy, is_on: Callable[[tuple[str, ...]], bool]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """`Vote.fits` and `Vote.deputy_for`, given whether the person is on a list of names."""
    parts = {id: part for each in rules.sign_offs for id, part in each.items()}
    fits = tuple(id for id, part in parts.items() if is_on(rules.signers(id, part)))
    deputy_for = [id for id in fits if not is_on(parts[id].approvers)]
    is_deputy = not all(map(is_on, rules.regular_approvers))
    return fits, (*deputy_for, "") if is_deputy else tuple(deputy_for)


def with_parts(rules: Policy, votes: Sequence[Vote]) -> tuple[Vote, ...]:
    """Each vote, marked with the part that it counts for as things stand."""
    signed_for = {vote.user: step for step in reversed(checklist(rules, votes)) for vote in step.signed}

    def marked(vote: Vote) -> Vote:
        step = signed_for.get(vote.user)
        is_deputy = "" in vote.deputy_for or (step is not None and step.id in vote.deputy_for)
        return vote.but(part=step.part.name if step else None, deputy=is_deputy)

    return tuple(map(marked, votes))


def _steps(parts: dict[str, Part], votes: Sequence[Vote], in_order: bool) -> Iterator[Step]:
    """The places are matched afresh each time, so someone in two groups counts wherever they are needed."""
    by_user = {vote.user: vote for vote in votes}
    places = [id for id, part in parts.items() for _ in range(min(part.approvals, len(votes)))]
    candidates = {
        id: [vote.user for vote in sorted(votes, key=lambda vote: id in vote.deputy_for) if id in vote.fits]
        for id in parts
    }
    filled = list(zip(places, fill([candidates[id] for id in places]), strict=True))
    unmet: Part | None = None
    for id, part in parts.items():
        step = Step(id, part, tuple(by_user[user] for place, user in filled if place == id and user), unmet)
        yield step
        if in_order and step.missing:
            unmet = part
