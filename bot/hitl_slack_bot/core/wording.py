"""How a request's fate is put into words, the same on a card, in a note and in the audit."""

from hitl_slack_bot.core.message import Tally
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.request import Outcome

_NO_ANSWER = {
    "timed_out": "Timed out with no answer",
    "moved_on": "The task went on to its next question",
    "cleared": "Closed: the task was cleared or will be retried",
    "deleted": "Closed: the run or DAG was deleted",
}
_UNANSWERED = {
    "done": "Closed with no answer: the task was marked successful",
    "failed": "Closed with no answer: the task failed or timed out",
    "restarted": "Closed with no answer: the task was cleared or will be retried",
    "skipped": "Closed with no answer: the task was skipped",
    "running": "Closed with no answer",
}
_AFTERWARDS = {
    "failed": "The task failed, so this answer may have had no effect.",
    "restarted": "The task failed or was cleared before it finished. If it asks again, there will be a new card.",
    "skipped": "The task was skipped.",
}
_COUNTS = {
    "waiting": "waiting",
    "no_buttons": "waiting in Airflow only",
    "revising": "being revised",
    "approved": "approved",
    "rejected": "rejected",
    "answered": "answered",
    "defaulted": "took the default",
    "timed_out": "timed out",
    "failed": "answered, but the task failed",
    "unanswered": "ended with no answer",
    "moved_on": "went on",
    "cleared": "cleared",
    "deleted": "deleted",
}


def named(airflow: str, text: str) -> str:
    """The deployment's name comes first, so that no cut can take it away. A recovered card's text has it already."""
    label = f"[{airflow}] " if airflow else ""
    return label + text.removeprefix(label)


def shorten(text: str, limit: int) -> str:
    """Cut in the middle, since names that are alike tend to differ at the end."""
    if len(text) <= limit:
        return text
    tail = (limit - 1) // 2
    return f"{text[: limit - 1 - tail]}…{text[len(text) - tail :]}"


def quoted(options: tuple[str, ...]) -> str:
    return ", ".join(f"“{option}”" for option in options)


def verdict(question: Question, options: tuple[str, ...]) -> str:
    if question.is_sent_back_by(options):
        return "Sent back for changes"
    if question.is_rejected_by(options):
        return "Rejected"
    if question.is_approval and options == question.options[:1]:
        return "Approved"
    return "Submitted" if options == question.options == ("OK",) else f"Answered {quoted(options)}"


def headline(question: Question, outcome: Outcome, *, hidden: bool) -> str:
    """With `hidden`, options of the DAG's own wording are left out."""
    if outcome.answer is None:
        return _NO_ANSWER.get(outcome.kind) or _UNANSWERED[outcome.task]
    options = outcome.answer.options
    shown = not hidden or question.is_approval
    if outcome.kind == "defaulted":
        return f"Timed out and took the default, {quoted(options)}" if shown else "Timed out and took the default"
    return verdict(question, options) if shown else "Answered"


def afterwards(question: Question, outcome: Outcome) -> str | None:
    """The correction to an answer that the task did not carry through. Failing is one way to take a Reject."""
    if outcome.answer and outcome.task == "failed" and question.is_sent_back_by(outcome.answer.options):
        return "The task failed without writing another draft."
    if outcome.answer is None or (outcome.task == "failed" and question.is_rejected_by(outcome.answer.options)):
        return None
    return _AFTERWARDS.get(outcome.task)


def at_deadline(question: Question, *, hidden: bool) -> tuple[str, str]:
    """What happens then: the bot's own words, and the DAG's options that follow them, if any."""
    if not question.defaults:
        return "the task fails", ""
    if question.times_out and question.is_approval:
        return f"it is {verdict(question, question.defaults).lower()} automatically", ""
    return ("it takes its default", "") if hidden else ("it takes", quoted(question.defaults))


def tallied(tally: Tally) -> str:
    counts = " · ".join(f"{tally.counts[each]:,} {words}" for each, words in _COUNTS.items() if each in tally.counts)
    return f"{counts} ({tally.voted:,} with votes so far)" if tally.voted else counts


def duration(seconds: float) -> str:
    for unit, size in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * size or seconds // 60 * 60 == size:
            return count(int(seconds // size), unit)
    return count(max(round(seconds), 1), "second")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
