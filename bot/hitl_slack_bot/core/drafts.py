"""A review of an agent's drafts. It is one request: feedback closes it, and the next draft opens it again."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from hitl_slack.params import MASK
from hitl_slack_bot.core.message import Note, Quote
from hitl_slack_bot.core.outcome import TASK_ENDINGS, end
from hitl_slack_bot.core.question import APPROVE, CHANGES, REJECT, AirflowUser, Answer, Draft, Question, fingerprint
from hitl_slack_bot.core.request import Outcome, Request, Sent
from hitl_slack_bot.core.snapshot import UNKNOWN_RESPONDER

_MOST_QUOTED = 50_000
_SHARED_KEPT = 1_000


@dataclass(frozen=True, repr=False)
class Session:
    """What Airflow holds about a review, with the secrets that it masks cut out."""

    latest: int
    limit: int
    status: Literal["waiting", "approved", "rejected", "revising", "timed_out"]
    drafts: Mapping[int, str]
    feedback: Mapping[int, str]

    def option_on(self, number: int) -> str | None:
        if number < self.latest or number in self.feedback:
            return CHANGES
        return {"approved": APPROVE, "rejected": REJECT}.get(self.status)


def question(task_id: str, session: Session, number: int) -> Question:
    return Question(
        subject=f"Review draft {number} of {session.limit} from {task_id}",
        body=session.drafts.get(number, ""),
        options=(APPROVE, REJECT, CHANGES),
        draft=Draft(number=number, limit=session.limit),
    )


def observe(request: Request, session: Session, state: str | None, now: float) -> Request:
    """Moves on by one draft at most, and only from a draft whose ending is known, so that each one is recorded."""
    number, known = request.draft_number, request.outcome
    assert number
    has_next_draft = session.latest > number
    if known and known.answer and has_next_draft:
        return observe(_with_draft(request, session, number + 1, now), session, state, now)
    task = "running" if has_next_draft else TASK_ENDINGS.get(state, "running")
    option = session.option_on(number)
    if option == CHANGES and task == "done":
        # Someone marked the task successful, which passes on a draft that nobody approved.
        return end(request, Outcome(kind="unanswered", at=known.at if known else now, task=task))
    if known and known.answer and option in (None, *known.answer.options):
        return end(request, known.but(task=task))
    if option:
        answered = Outcome(kind="answered", at=now, answer=Answer(options=(option,)), by=UNKNOWN_RESPONDER, task=task)
        if option == CHANGES:
            feedback = session.feedback.get(number)
            answered = answered.but(feedback=feedback, has_next_draft=has_next_draft)
        elif request.guard_record and (name := request.guard_record.who.airflow_user):
            answered = answered.but(by=AirflowUser(id=name, name=name))
        return end(request, _credited(answered, request.sent))
    if session.status == "waiting" and state == "running":
        return request.but(outcome=None, sent=None, bypass=None, seen_at=now) if known else request
    kind: Literal["timed_out", "unanswered"] = "timed_out" if session.status == "timed_out" else "unanswered"
    return end(request, Outcome(kind=kind, at=known.at if known else now, task=task))


def _credited(outcome: Outcome, sent: Sent | None) -> Outcome:
    """Airflow names nobody, so an answer is Slack's if it is the one that the bot sent."""
    if not sent or sent.answer != outcome.answer:
        return outcome
    # Two people can ask for changes at once. A secret is cut from Airflow's copy, so words after one are not compared.
    if outcome.feedback and not (sent.votes[-1].reason or "").startswith(outcome.feedback.partition(MASK)[0]):
        return outcome
    by = AirflowUser(id=sent.account or "", name=sent.account or "")
    votes = tuple(vote.but(reason=outcome.feedback) for vote in sent.votes) if outcome.feedback else sent.votes
    return outcome.but(at=sent.reply.at if sent.reply else sent.at, by=by, slack_users=sent.users, votes=votes)


def _with_draft(request: Request, session: Session, number: int, now: float) -> Request:
    """Votes, reminders and the escalation all belong to one draft."""
    used = (request.sent.click,) if request.sent and request.outcome and request.outcome.slack_users else ()
    return request.but(
        question=question(request.path.task_id, session, number),
        terms=request.terms.but(escalated=False),
        seen_at=now,
        outcome=None,
        sent=None,
        proposal=None,
        votes=(),
        reminded=(),
        open_parts=(),
        used_clicks=request.used_clicks + used,
    )


def feedback_note(request: Request) -> Note:
    outcome = request.outcome
    assert outcome
    # The task can end before Airflow's copy is read.
    feedback = outcome.feedback or (outcome.votes[-1].reason if outcome.votes else None) or ""
    return Note(
        text=f"Changes to draft {request.draft_number} were asked for {'by' if outcome.slack_users else 'in Airflow.'}",
        people=outcome.slack_users,
        quote=Quote(key=request.key, text=feedback[:_MOST_QUOTED]),
    )


def revision_note(earlier: Request, request: Request) -> Note:
    """It names whoever asked for the changes, since an edit of the card notifies nobody."""
    people = earlier.outcome.slack_users if earlier.outcome and not request.outcome else ()
    before, after = _differing(earlier.question.body, request.question.body)
    return Note(
        text=f"Draft {request.draft_number} is {'ready for' if people else 'written.'}",
        people=people,
        # Comparing only their beginnings would invent changes and miss others.
        quote=Quote(key=request.key, text=after, before=before)
        if max(len(before), len(after)) <= _MOST_QUOTED
        else None,
    )


def _differing(before: str, after: str) -> tuple[str, str]:
    """Very long drafts lose most of the beginning and the end that they share."""
    if max(len(before), len(after)) <= _MOST_QUOTED:
        return before, after
    start = max(_shared_start(before, after) - _SHARED_KEPT, 0)
    before, after = before[start:], after[start:]
    shared = min(_shared_start(before[::-1], after[::-1]), min(len(before), len(after)) - _SHARED_KEPT)
    end = max(shared - _SHARED_KEPT, 0)
    return before[: len(before) - end], after[: len(after) - end]


def _shared_start(one: str, other: str) -> int:
    return bisect_left(range(1, len(one) + 1), True, key=lambda length: not other.startswith(one[:length]))


def note_id(request: Request, number: int, about: Literal["feedback", "revision"]) -> str:
    return fingerprint(request.thread, request.key, number, about)


def note_ids(request: Request) -> list[str]:
    """Of all that the request's thread may quote so far."""
    numbers = range(1, (request.draft_number or 0) + 1)
    return [
        each
        for number in numbers
        for each in (note_id(request, number, "feedback"), note_id(request, number, "revision"))
    ]
