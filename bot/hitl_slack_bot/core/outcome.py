"""What a fresh look at Airflow means for a request. Requests end only here."""

from typing import Literal

from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.request import Ending, Outcome, Request
from hitl_slack_bot.core.runs import run_after
from hitl_slack_bot.core.snapshot import Missing, Response, Snapshot

TASK_ENDINGS: dict[str | None, Literal["done", "failed", "restarted", "skipped"]] = {
    "success": "done",
    "failed": "failed",
    "upstream_failed": "failed",
    "up_for_retry": "restarted",
    "skipped": "skipped",
    "removed": "skipped",
}
LONGEST_LOOK = 600
VANISHED = ("deleted", "cleared")
"""The wrong Airflow gives these endings too. They keep the votes, in case the right one shows the request again."""
_ASKED_AGAIN = "This task is asking again, and Airflow still shows its earlier request. Check before you answer."


def observe(request: Request, seen: Snapshot | Missing, now: float, earlier: Response | None = None) -> Request:
    """`earlier` is the answer that Airflow's history keeps for this attempt, once another has replaced it."""
    if isinstance(seen, Missing) or seen.attempt.key != request.key:
        return end(request, _replaced(request, seen, now, earlier))
    if seen.waiting:
        return _reopen(request, now) if request.outcome else request
    task = TASK_ENDINGS.get(seen.state, "running")
    if seen.response:
        return end(request, _answered(request, seen.response).but(task=task))
    ended_at = request.outcome.at if request.outcome else seen.ended_at or now
    kind: Ending = "timed_out" if _overdue(request, ended_at) and task in ("running", "failed") else "unanswered"
    return end(request, Outcome(kind=kind, at=ended_at, task=task))


def next_look(outcome: Outcome, now: float) -> float | None:
    """When to see again what became of the task: soon at first, then ever less often."""
    return now + min(max((now - outcome.at) / 2, 2), LONGEST_LOOK) if outcome.task == "running" else None


def _overdue(request: Request, at: float) -> bool:
    return request.deadline is not None and at >= request.deadline


def _answered(request: Request, response: Response) -> Outcome:
    sent, known = request.sent, request.outcome
    slack_users, votes = (
        (known.slack_users, known.votes) if known and (known.at, known.by) == (response.at, response.by) else ((), ())
    )
    if sent and sent.explains(response):
        slack_users, votes = sent.users, sent.votes
    return Outcome(
        kind="answered" if response.by else "defaulted",
        at=response.at,
        answer=Answer(options=request.question.as_shown(response.answer.options))
        if request.why_no_buttons
        else response.answer,
        by=response.by,
        slack_users=slack_users,
        votes=votes,
    )


def _replaced(request: Request, seen: Snapshot | Missing, now: float, earlier: Response | None) -> Outcome:
    asked_again = isinstance(seen, Snapshot) and seen.attempt.id == request.attempt.id
    deleted = isinstance(seen, Missing) and not seen.task_exists
    task: Literal["done", "restarted"] = "done" if asked_again or deleted else "restarted"
    known = request.outcome
    if known is None and (response := earlier or (request.sent and request.sent.reply)):
        known = _answered(request, response)
    if known:
        return known.but(task=task) if known.task == "running" else known
    # A clear and a retry look alike from here, so a passed deadline is not taken as proof of a timeout.
    return Outcome(kind="moved_on" if asked_again else "deleted" if deleted else "cleared", at=now, task=task)


def end(request: Request, outcome: Outcome) -> Request:
    request = request.but(run=run_after(request, outcome))
    if outcome.kind in VANISHED:
        return request.but(outcome=outcome)
    return request.but(outcome=outcome, proposal=None, votes=())


def _reopen(request: Request, now: float) -> Request:
    reopened = request.but(outcome=None, sent=None, run=None, bypass=None, guard_record=None, seen_at=now)
    if request.outcome and request.outcome.answer:
        # Before 3.4 an attempt that asks twice keeps its id and its first text, so an old form could not be told apart.
        terms = request.terms.but(obstacle=_ASKED_AGAIN)
        return reopened.but(terms=terms, why_no_buttons=_ASKED_AGAIN, deadline=None)
    return reopened
