"""What the bot says to people, besides cards and the policy's reasons."""

from hitl_slack_bot.core import wording
from hitl_slack_bot.core.audit import Result
from hitl_slack_bot.core.message import Note, Tally
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.runs import run_name
from hitl_slack_bot.core.wording import shorten

MOST_MENTIONED = 25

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
    text="Your vote or answer does not count, because the card and the bot's database disagreed about it, as they can "
    "after a backup is restored. Vote again if you still mean it."
)
CLICK_FROM_BACKUP = Note(
    text="An earlier answer of yours came back with a backup of the bot's database, and was not sent.",
    advice="Answer again if you still mean it.",
)
PROPOSAL_GONE = Note(text="The answer that you agreed to was withdrawn. Look at the card again.")
EARLIER_DRAFT = Note(
    text="Your answer was for an earlier draft, so nothing was sent.", advice="The card has the latest one."
)
DRAFT_SENT_BACK = Note(text="The draft that you voted for was sent back for changes, so your vote no longer counts.")
ROUND_HIDDEN = Note(text="This part of the review is no longer shown here.")
CROSSED = Note(text="Your answer reached Airflow at the same moment as another. Check what the task did.")
NO_VOTE = Note(text="You have no vote on this request to withdraw.")
NOTHING_LEFT = Note(text="None of these requests can be answered all at once any more. Look at the message again.")
BATCH_USED = Note(text="This confirmation was used already or has expired. Look at the message again.")

_DONE: dict[Result, str] = {
    "answered": "Airflow has your answer.",
    "voted": "Your vote is counted.",
    "withdrew": "Your vote is withdrawn.",
}


def done(result: Result) -> Note:
    return Note(text=_DONE[result])


def airflow_refused(reason: str) -> Note:
    return Note(text=f"Airflow did not take your answer. {reason}")


def mention(people: tuple[str, ...]) -> Note:
    return Note(text="This request is for", people=people[:MOST_MENTIONED], while_open=True)


def replaced(people: tuple[str, ...]) -> Note:
    return Note(text="An answer given in Airflow at the same moment replaced yours. Check the task,", people=people)


def too_late(request: Request, user: str, *, hidden: bool) -> Note:
    if request.outcome and user in request.outcome.slack_users:
        return _outcome("Your earlier answer stands.", request, hidden)
    return _outcome(ENDED.text, request, hidden)


def confirmed_late(request: Request, *, hidden: bool) -> Note:
    return _outcome("Airflow did take your answer.", request, hidden)


def for_starter(request: Request, *, hidden: bool) -> Note:
    correction = request.outcome and wording.afterwards(request.question, request.outcome)
    return _outcome(f"A request in your {run_name(request)} has ended. {correction or ''}".strip(), request, hidden)


def for_starter_of_many(request: Request, tally: Tally, link: str) -> Note:
    task_id = request.path.task_id
    text = f"No request of {task_id} in your {run_name(request)} is waiting now: {wording.tallied(tally)}."
    return Note(text=text, link=link)


def _outcome(opening: str, request: Request, hidden: bool) -> Note:
    outcome = request.outcome
    assert outcome
    by = outcome.slack_users or ((f"{outcome.by.name} in Airflow",) if outcome.by else ())
    headline = shorten(wording.headline(request.question, outcome, hidden=hidden), 300)
    return Note(text=f"{opening} {headline}{' by' if by else '.'}", people=by)
