"""The XCom in which the notifier tells the bot what Airflow's REST API does not."""

import json
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, Literal, TypedDict

from hitl_slack.params import is_secret

XCOM_KEY = "hitl_slack"
# A bot makes a request link-only if it does not know the version. So a hand-off is version 2 only when it has a field
# of `Precautions`, which a bot that knows only version 1 must not ignore.
VERSION = 1
VERSION_WITH_PRECAUTIONS = 2

# The channel of a notifier that failed to work out its own. Slack allows no such name, so a bot that knows only
# version 1 posts nothing, where with no channel it would post the subject in the route's.
UNKNOWN_CHANNEL = "#(unknown)"

FormPart = Literal["options", "params"]


class Message(TypedDict):
    channel_id: str
    ts: str


class NotifierEntry(TypedDict):
    channel: str | None
    message: Message | None
    mention: list[str]
    # The fields of `rules.Rules` that the notifier sets.
    restrictions: dict[str, Any]


class Precautions(TypedDict, total=False):
    # A notifier raised, so the channel and the restrictions are not all known.
    failed: bool
    # Masked copies of whichever of "subject", "body" and "map_label" hold a secret.
    masked_text: dict[str, str]
    secret_form_parts: list[FormPart]


class OutputReview(TypedDict, total=False):
    # The prompt that the body quotes, which tells where the model's output begins.
    prompt: str
    # The JSON Schema of `output_type`, as text.
    output_schema: str


class Handoff(Precautions, OutputReview):
    """The XCom's own timestamp tells which question of the attempt it is for: the last one asked before it."""

    version: int
    attempt: str
    notifiers: list[NotifierEntry]
    base_url: str | None
    deadline: float | None
    # These three are None when the operator does not say what it asks.
    subject: str | None
    body: str | None
    digest: str | None
    # Branch options that lead to no downstream task, and so would fail this one.
    failing_options: list[str]


def question_digest(
    options: Iterable[str],
    defaults: Iterable[str] | None,
    multiple: bool,
    params: Mapping[str, Mapping[str, Any]],
    assignee_ids: Iterable[str],
) -> str:
    """Tells whether Airflow still holds an earlier attempt's question. Params are `{value, schema, ...}`."""
    fields = {
        key: [None if is_secret(param.get("schema")) else param.get("value"), param.get("schema") or {}]
        for key, param in params.items()
    }
    question = [list(options), list(defaults or ()), multiple, fields, sorted(map(str, assignee_ids))]
    return sha256(json.dumps(question, sort_keys=True, default=str).encode()).hexdigest()


def review_digest(defaults: Iterable[str] | None, editable: bool, assignee_ids: Iterable[str]) -> str:
    """The same for the review of a model's output, leaving out the output, which differs on every attempt."""
    return question_digest(("Approve", "Reject"), defaults, False, {"output": {}} if editable else {}, assignee_ids)
