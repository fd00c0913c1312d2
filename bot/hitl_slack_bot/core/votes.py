"""From one person's click to an answer that enough people stand behind."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hitl_slack_bot.core import form, notes, sign_off, wording
from hitl_slack_bot.core.click import Click
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.request import Request, Vote
from hitl_slack_bot.core.rules import Policy


@dataclass(frozen=True)
class Decided:
    answer: Answer
    votes: tuple[Vote, ...]


def meant_answer(request: Request, click: Click, rules: Policy) -> Answer | Note:
    """The answer that a click stands for, if the task would accept it."""
    question = request.question
    answer = click.answer
    if click.intent in ("endorse", "recount"):
        if click.proposal_id != request.proposal_id:
            return notes.PROPOSAL_GONE
        answer = request.proposal
    elif click.option is not None and 0 <= click.option < len(question.options):
        answer = form.default_answer(question, (question.options[click.option],))
    if answer is None or set(answer.options) & set(request.withheld):
        return Note(text="That option is not on offer. Look at the card again.")
    if click.intent != "recount" and not click.reason and rules.needs_reason(question, answer.options):
        return Note(text="This answer needs a reason, so nothing was sent.", advice="Use the card's button again.")
    answer = form.with_reason(question, answer, click.reason)
    if problems := form.problems(question, answer):
        return Note(text=f"The task would not accept this answer, so nothing was sent. {problems[0]}")
    return answer


def cast(request: Request, vote: Vote, answer: Answer, rules: Policy) -> Decided | Request | Note:
    """Gives the decision, or the request with one more vote, or why the vote does not count."""
    differs = request.proposal is not None and _canonical(request.proposal) != _canonical(answer)
    if request.question.is_rejected_by(answer.options):
        return Decided(answer, (vote.but(deputy="" in vote.deputy_for),))
    if differs and sign_off.is_met(rules, [vote]):
        return Decided(answer, sign_off.with_parts(rules, [vote]))
    if differs:
        return Note(text="Someone has already voted for a different answer. Agree to theirs, or ask them to withdraw.")
    is_repeat = any(vote.user == earlier.user or vote.identity == earlier.identity for earlier in request.votes)
    use = sign_off.use_of(rules, request.votes, vote.fits)
    votes = request.votes if is_repeat or use != "counts" else (*request.votes, vote)
    proposal = request.proposal or answer
    if sign_off.is_met(rules, votes):
        return Decided(proposal, sign_off.with_parts(rules, votes if is_repeat or use == "counts" else (*votes, vote)))
    if is_repeat:
        return Note(text="Your vote is already counted. It needs someone else's too.")
    if use == "counts":
        marked = sign_off.with_parts(rules, votes)[-1]
        return request.but(proposal=proposal, votes=(*request.votes, vote.but(audited_as=(marked.part, marked.deputy))))
    waits_for = wording.quoted(tuple(step.part.name for step in sign_off.checklist(rules, votes) if step.is_open))
    why = "Your part of the sign-off is not open yet." if use == "too_early" else "Your vote would fill no open place."
    return Note(text=why, advice=f"It waits for {waits_for}.")


def is_rejection(request: Request, click: Click) -> bool:
    question = request.question
    if click.option is not None:
        return question.is_rejected_by(question.options[click.option :][:1])
    return click.answer is not None and question.is_rejected_by(click.answer.options)


def repeats(identities: Mapping[str, str]) -> frozenset[str]:
    """Of Slack users in the order of their votes, those who have turned out to be an earlier voter."""
    first = {identity: user for user, identity in reversed([*identities.items()])}
    return frozenset(identities) - frozenset(first.values())


def without(request: Request, users: Collection[str]) -> Request:
    votes = tuple(vote for vote in request.votes if vote.user not in users)
    return request.but(votes=votes, proposal=request.proposal if votes else None)


def _canonical(answer: Answer) -> str:
    # As JSON, because Python holds True, 1 and 1.0 equal.
    return json.dumps([sorted(answer.options), answer.values], sort_keys=True)
