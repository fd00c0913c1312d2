"""Builds the answer that a plain button sends, and checks any answer before it goes to Airflow."""

from hitl_slack_bot.core.form.fields import fields_of
from hitl_slack_bot.core.form.values import RESERVED_KEYS, transport_fault
from hitl_slack_bot.core.question import Answer, Question


def default_answer(question: Question, options: tuple[str, ...]) -> Answer:
    fields = fields_of(question)
    if question.is_rejected_by(options) and not all(field.default_fits for field in fields):
        # Airflow takes all of the values or none, so a rejection with an invalid default sends none.
        return Answer(options=options)
    return Answer(options=options, values={field.param.key: field.default for field in fields})


def with_reason(question: Question, answer: Answer, reason: str | None) -> Answer:
    if not (reason and question.takes_reason(answer.options)):
        return answer
    return answer.but(values=answer.values | {param.key: reason for param in question.params if param.role == "reason"})


def without_unused(question: Question, answer: Answer, *, timed_out: bool, reason_shown: bool) -> Answer:
    """The answer as a card shows it. A task reads an edited output only when a person approves it."""
    unused = {
        "output": timed_out or question.is_rejected_by(answer.options),
        "reason": reason_shown or not question.takes_reason(answer.options),
    }
    keys = {param.key for param in question.params if param.role and unused[param.role]}
    return answer.but(values={key: value for key, value in answer.values.items() if key not in keys})


def problems(question: Question, answer: Answer) -> list[str]:
    """Empty only if Airflow's task would accept the answer."""
    return _option_problems(question, answer.options) + _value_problems(question, answer)


def _option_problems(question: Question, options: tuple[str, ...]) -> list[str]:
    checks = [
        (not options, "No option is chosen."),
        (len(options) > 1 and not question.multiple, "Only one option may be chosen."),
        (len(set(options)) < len(options), "An option is chosen twice."),
        (not set(options) <= set(question.options), "A chosen option is not one that the request offers."),
        (transport_fault(options), "A chosen option holds a character that Airflow cannot store."),
    ]
    return [problem for failed, problem in checks if failed]


def _value_problems(question: Question, answer: Answer) -> list[str]:
    if not answer.values and question.is_rejected_by(answer.options):
        return []
    found = []
    if answer.values.keys() - {param.key for param in question.params}:
        found.append("The answer has a value that the request does not ask for.")
    if RESERVED_KEYS.intersection(answer.values) or transport_fault(list(answer.values)):
        found.append("A field has a name that Airflow cannot store.")
    for field in fields_of(question):
        key = field.param.key
        if complaint := field.complaint(answer.values[key]) if key in answer.values else "A value is missing.":
            found.append(f"{field.label}: {complaint}")
    return found
