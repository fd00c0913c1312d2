"""From one person's click to an answer that enough people stand behind."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from hitl_slack_bot.core import form
from hitl_slack_bot.core.click import Click
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.request import Request, Vote


@dataclass(frozen=True)
class Decided:
    answer: Answer
    users: tuple[str, ...]


def meant_answer(request: Request, click: Click) -> Answer | Note:
    """The answer that a click stands for, if the task would accept it."""
    question = request.question
    answer = click.answer
    if click.intent in ("endorse", "recount"):
        if click.proposal_id != request.proposal_id:
            return Note(text="The answer that you agreed to was withdrawn. Look at the card again.")
        answer = request.proposal
    elif click.option is not None and 0 <= click.option < len(question.options):
        answer = form.default_answer(question, (question.options[click.option],))
    if answer is None or set(answer.options) & set(request.withheld):
        return Note(text="That option is not on offer. Look at the card again.")
    if problems := form.problems(question, answer):
        return Note(text=f"The task would not accept this answer, so nothing was sent. {problems[0]}")
    return answer


def cast(request: Request, vote: Vote, answer: Answer, needed: int) -> Decided | Request | Note:
    """Gives the decision, or the request with one more vote, or why the vote does not count."""
    differs = request.proposal is not None and _canonical(request.proposal) != _canonical(answer)
    if (differs and needed <= 1) or request.question.is_rejected_by(answer.options):
        return Decided(answer, (vote.user,))
    if differs:
        return Note(text="Someone has already voted for a different answer. Agree to theirs, or ask them to withdraw.")
    is_repeat = any(vote.user == earlier.user or vote.identity == earlier.identity for earlier in request.votes)
    votes = request.votes if is_repeat else (*request.votes, vote)
    proposal = request.proposal or answer
    if len(votes) >= needed:
        return Decided(proposal, tuple(each.user for each in votes))
    if is_repeat:
        return Note(text="Your vote is already counted. It needs someone else's too.")
    return request.but(proposal=proposal, votes=votes)


def is_rejection(request: Request, click: Click) -> bool:
    question = request.question
    if click.option is not None:
        return question.is_rejected_by(question.options[click.option :][:1])
    return click.answer is not None and question.is_rejected_by(click.answer.options)


def without(request: Request, users: Collection[str]) -> Request:
    votes = tuple(vote for vote in request.votes if vote.user not in users)
    return request.but(votes=votes, proposal=request.proposal if votes else None)


def _canonical(answer: Answer) -> str:
    # As JSON, because Python holds True, 1 and 1.0 equal.
    return json.dumps([sorted(answer.options), answer.values], sort_keys=True)
