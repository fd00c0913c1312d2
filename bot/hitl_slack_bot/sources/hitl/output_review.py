"""Reads the request with which the common-ai provider's operators ask for approval of a model's output.

Its body is the provider's own lines around one code fence, which holds the prompt, a blank line and the output. Either
may have blank lines and fences of its own, so where the prompt ends is never guessed from the text.
"""

from contextlib import suppress
from typing import Any

from hitl_slack.params import MASK
from hitl_slack_bot.core import form
from hitl_slack_bot.core.form import json_text
from hitl_slack_bot.core.form.complaints import complaint
from hitl_slack_bot.core.question import Excerpt, Param, Question

_SUBJECT = "Review output for task `"
_OPENING = "```\nPrompt: "
_CLOSING = "\n```"
_BLANK_LINE = "\n\n"
_BRANCH = "Chosen branch(es): "
_PARAM = "output"
_EARLIER_DRAFT = "Airflow's own page still shows an earlier attempt's output, and approving there applies that one."


def is_output_review(question: Question) -> bool:
    return (
        question.is_approval
        and question.subject.startswith(_SUBJECT)
        and _CLOSING in question.body.partition(_OPENING)[2]
        and {param.key for param in question.params} <= {_PARAM}
    )


def with_output(question: Question, *, prompt: str | None, schema: str | None, has_earlier_draft: bool) -> Question:
    """Any other question comes back as it is.

    `schema` is the JSON Schema of the operator's `output_type`. With `has_earlier_draft`, the param holds the output of
    an earlier attempt, which Airflow would apply if it were sent back.
    """
    if not is_output_review(question):
        return question
    before, _, rest = question.body.partition(_OPENING)
    fenced, _, after = rest.rpartition(_CLOSING)
    param = next(iter(question.params), None)
    draft = param.default if param and not has_earlier_draft else None
    if (end := _end_of_prompt(fenced, prompt, draft, has_heading=bool(before))) is None:
        output, excerpts = None, [Excerpt(label="Prompt, then output", text=fenced, keep_end=True)]
    else:
        output = fenced[end + len(_BLANK_LINE) :]
        is_branch = bool(before) and output.startswith(_BRANCH)
        output = output.removeprefix(_BRANCH) if is_branch else output
        excerpts = [
            Excerpt(label="Chosen branch" if is_branch else "Output", text=json_text.indented(output)),
            Excerpt(label="Prompt", text=fenced[:end], on_card=False),
        ]
    warning = _EARLIER_DRAFT if param and has_earlier_draft else ""
    if details := "\n".join(filter(None, [*before.splitlines(), *after.splitlines(), warning])):
        excerpts.insert(1, Excerpt(label="Details", text=details))
    if param and has_earlier_draft:
        # Where this attempt's output cannot be sent exactly, no values are, and the task then keeps its own.
        is_exact = output is not None and MASK not in output and not complaint(param.rules, output)
        param = param.but(default=output) if is_exact else None
    params = (_editable(question, param, schema),) if param else ()
    return question.but(excerpts=tuple(excerpts), params=params, times_out=bool(question.defaults))


def _end_of_prompt(fenced: str, prompt: str | None, draft: object, *, has_heading: bool) -> int | None:
    if isinstance(draft, str) and not has_heading and fenced.endswith(_BLANK_LINE + draft):
        return len(fenced) - len(_BLANK_LINE + draft)
    last = fenced.rfind(_BLANK_LINE)
    # The operators that write a heading give task ids or JSON, in which there is no blank line.
    if last >= 0 and (has_heading or last == fenced.find(_BLANK_LINE)):
        return last
    return len(prompt) if prompt is not None and fenced.startswith(prompt + _BLANK_LINE) else None


def _editable(question: Question, param: Param, schema: str | None) -> Param:
    """Airflow takes any string, and the task fails afterwards if that does not fit its `output_type`."""
    param = param.but(role="output", rules={"title": "Output", **param.rules})
    if isinstance(param.default, list):
        # Choosing no branch fails the task.
        return param.but(rules={**param.rules, "minItems": 1})
    if not isinstance(param.default, str) or "enum" in param.rules:
        return param
    param = param.but(rules={**param.rules, "format": "multiline"})
    stricter = (param.but(rules=param.rules | rules) for rules in _stricter_rules(param.default, schema))
    return next((each for each in stricter if not form.obstacle(question.but(params=(each,)))), param)


def _stricter_rules(output: str, schema: str | None) -> list[dict[str, Any]]:
    """The strictest first. Only those that the model's own output meets can be what the task will check."""
    schemas: list[dict[str, Any]] = [{"type": "object"}, {"type": "array"}]
    with suppress(ValueError):
        if schema and isinstance(declared := json_text.parsed(schema), dict):
            if isinstance(choices := declared.get("enum"), list) and output in choices:
                return [{"enum": choices}]
            schemas.insert(0, declared)
    try:
        value = json_text.parsed(output)
    except ValueError:
        return []
    met = [each for each in schemas if not complaint(each, value)]
    return [{"contentMediaType": json_text.MEDIA_TYPE, "contentSchema": each} for each in met]
