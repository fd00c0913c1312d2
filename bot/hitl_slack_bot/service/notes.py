"""What the bot says to people, besides cards and the policy's reasons."""

from collections import Counter
from collections.abc import Sequence

from hitl_slack_bot.core import wording
from hitl_slack_bot.core.click import AuditRecord, Batch, Result
from hitl_slack_bot.core.message import Note, Tally
from hitl_slack_bot.core.reminders import Stage
from hitl_slack_bot.slack.blocks import shorten
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.slack.group import group_link

MOST_MENTIONED = 25
_MOST_INDEXES = 15
_MOST_REASONS = 4

UNKNOWN = Note(
    text="The bot does not know this request, so nothing was sent. It may be an old one or belong to another Airflow; "
    "if the bot has just restarted, try again in a minute."
)
NOT_STORED = Note(text="The bot could not store your answer, so do not count on it. Try again, or answer in Airflow.")
TRY_AGAIN = Note(text="That did not work, and nothing was sent. Try again, or answer in Airflow.")
DROPPED = Note(
    text="Your answer could not be delivered to Airflow in time and was dropped. Try again, or answer there."
)
UNCONFIRMED = Note(
    text="Your answer was sent, but Airflow has not confirmed it. The card will show what Airflow holds; "
    "if it stays open, answer again."
)
UNKNOWABLE = Note(
    text="Your answer was sent and may have been used, but the task moved on before Airflow confirmed it."
)
MISCONFIGURED = Note(
    text="Nothing was sent: the bot's access to Airflow is not set up right. Answer in Airflow, and ask an admin to "
    "run `hitl-slack doctor`."
)
LINK_ONLY = Note(text="This request can now be answered in Airflow only.")
NOT_VISIBLE = Note(text="This request is in a channel that you cannot read.")
ENDED = Note(text="Your answer was not used, as this request had ended.")
MAYBE_TOO_LATE = Note(
    text="Your vote is withdrawn, but an answer that counted on it had already been sent. It stands if Airflow took it."
)
VOTER_LAPSED = Note(text="You may no longer answer this request, so your vote was taken back.")
VOTE_NOT_SHOWN = Note(
    text="Your vote was taken back, because the card and the bot's database disagreed about it, as they can after a "
    "backup is restored. Vote again if you still mean it."
)
NO_VOTE = Note(text="You have no vote on this request to withdraw.")
NOTHING_LEFT = Note(text="None of these requests can be answered all at once any more. Look at the message again.")
BATCH_USED = Note(text="This confirmation was used already or has expired. Look at the message again.")

_DONE: dict[Result, str] = {
    "answered": "Airflow has your answer.",
    "voted": "Your vote is counted.",
    "withdrew": "Your vote is withdrawn.",
}


def concerning(note: Note, card: Card) -> Note:
    return note.model_copy(update={"subject": shorten(card.subject, 300), "link": card.link})


def done(result: Result) -> Note:
    return Note(text=_DONE[result])


def airflow_refused(reason: str) -> Note:
    return Note(text=f"Airflow did not take your answer. {reason}")


def mention(people: tuple[str, ...]) -> Note:
    return Note(text="This request is for", people=people[:MOST_MENTIONED], while_open=True)


def replaced(people: tuple[str, ...]) -> Note:
    return Note(text="An answer given in Airflow at the same moment replaced yours. Check the task,", people=people)


def too_late(card: Card, user: str) -> Note:
    outcome = card.request.outcome
    if outcome and user in outcome.slack_users:
        return _outcome("Your earlier answer stands.", card)
    return _outcome("Your answer was not used, as this request had ended.", card)


def confirmed_late(card: Card) -> Note:
    return concerning(_outcome("Airflow did take your answer.", card), card)


def for_starter(card: Card) -> Note:
    request, path = card.request, card.request.attempt.path
    correction = request.outcome and wording.afterwards(request.question, request.outcome)
    return concerning(
        _outcome(f"A request in your run of {path.dag_id} has ended. {correction or ''}".strip(), card), card
    )


def for_starter_of_many(card: Card, tally: Tally) -> Note:
    path = card.request.attempt.path
    text = f"No request of {path.task_id} in your run of {path.dag_id} is waiting now: {wording.tallied(tally)}."
    return Note(text=text, link=group_link(card))


def _outcome(opening: str, card: Card) -> Note:
    outcome = card.request.outcome
    assert outcome
    by = outcome.slack_users or ((f"{outcome.by.name} in Airflow",) if outcome.by else ())
    return Note(text=f"{opening} {shorten(card.headline or '', 300)}{' by' if by else '.'}", people=by)


def reminder(stage: Stage, card: Card, now: float, people: tuple[str, ...]) -> Note:
    request, deadline = card.request, None
    if stage == "deadline":
        then = shorten(wording.at_deadline(request.question, hidden=card.rules.hidden), 200)
        text, deadline = f"Time is running out. With no answer, {then}. The deadline is", request.deadline
    else:
        waited = wording.duration(now - request.seen_at)
        text = f"{'Escalating: no answer' if stage == 'escalate' else 'Still waiting'} after {waited}."
    return Note(text=text, at=deadline, people=people[:MOST_MENTIONED], while_open=True)


def undeliverable(target: str, code: str, link: str) -> Note:
    return Note(
        text=f"Requests for you cannot be shown in {target}: Slack says {code}. Invite the bot to that channel, "
        "unarchive it, or change the route. Until then, answer in Airflow.",
        link=link,
    )


def batch_report(batch: Batch, records: Sequence[AuditRecord]) -> Note:
    results = Counter(record.result for record in records)
    lines = [
        f"“{shorten(batch.label, 100)}”: Airflow has your answer for {results['answered']:,} of {len(batch.keys):,}."
    ]
    if results["voted"]:
        lines.append(f"Your vote is counted on {results['voted']:,}, which need more people.")
    if results["late"]:
        lines.append(f"{results['late']:,} had ended already and were left alone.")
    failed: dict[str, list[int]] = {}
    for record in records:
        if record.result not in ("answered", "voted", "late"):
            failed.setdefault(record.reason or record.result, []).append(record.map_index or 0)
    for reason, indexes in list(failed.items())[:_MOST_REASONS]:
        named = ", ".join(map(str, sorted(indexes)[:_MOST_INDEXES])) + ("…" if len(indexes) > _MOST_INDEXES else "")
        lines.append(f"{len(indexes):,} not answered (index {named}): {shorten(reason.partition(' Ask')[0], 160)}")
    if others := sum(map(len, list(failed.values())[_MOST_REASONS:])):
        lines.append(f"{others:,} not answered for other reasons, which the audit lists.")
    return Note(text="\n".join(lines), link=batch.link)
