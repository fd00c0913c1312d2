"""From what Airflow holds and what the notifier left, to a request."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationError

from hitl_slack.handoff import UNKNOWN_CHANNEL, FormPart, review_digest
from hitl_slack.link import is_web_address
from hitl_slack.names import clean_channel, clean_people, is_group_id, is_user_id
from hitl_slack.params import MASK, cut_out, is_secret
from hitl_slack.rules import BadKeys, Rules, read_keys
from hitl_slack_bot.core import form
from hitl_slack_bot.core.message import MessageRef
from hitl_slack_bot.core.question import Frozen, Question
from hitl_slack_bot.core.request import Request, Terms, group_of
from hitl_slack_bot.core.snapshot import MaskedCopy, Snapshot
from hitl_slack_bot.sources.hitl import masking
from hitl_slack_bot.sources.hitl.output_review import is_output_review, with_output
from hitl_slack_bot.sources.hitl.tool_calls import with_tool_calls

People = Annotated[tuple[str, ...], AfterValidator(clean_people)]

_UNREADABLE_HANDOFF = (
    "The bot cannot read the rules of the DAG's Slack notifier. It may need an upgrade, or rights to XComs."
)
_NOTIFIER_FAILED = "The DAG's Slack notifier failed, so its channel and rules are not known. The task's log says why."
_SECRET_IN_FORM = "Its options or fields hold a secret, and secrets are kept out of Slack."
_SECRET_IN_TEXT = "Its text holds a secret that the bot cannot cut out, and secrets are kept out of Slack."
_UNADDRESSABLE = "Its run id has a slash, which Airflow's API cannot address. If the link fails, use another run id."
_UNREADABLE_REQUEST = "The bot cannot read this request."
_MAYBE_STALE = "This task is asking again, and Airflow may still show its earlier request. Check before you answer."
_LAST_SECOND_OF_9999 = 253_402_300_799


class _Addressed(Frozen):
    channel: Annotated[str, AfterValidator(clean_channel)] | None = None


class _Addresses(Frozen):
    notifiers: tuple[_Addressed, ...]


class _Notifier(_Addressed):
    message: MessageRef | None = None
    mention: People = ()
    restrictions: dict[str, Any]


class _Stored(Frozen):
    version: Literal[1, 2]
    attempt: str
    notifiers: tuple[_Notifier, ...]
    base_url: Annotated[str, AfterValidator(lambda url: url if is_web_address(url) else None)] | None = None
    deadline: float | None = Field(default=None, gt=0, lt=_LAST_SECOND_OF_9999)
    subject: str | None = None
    body: str | None = None
    digest: str | None = None
    prompt: str | None = None
    output_schema: str | None = None
    failing_options: tuple[str, ...] = ()
    failed: bool = False
    masked_text: dict[str, str] = Field(default_factory=dict)
    secret_form_parts: tuple[FormPart, ...] = ()


class HandoffFacts(Frozen):
    """What a hand-off means for one request. The default is that of a task with no notifier."""

    current: _Stored | None = None
    """Set only when the hand-off was written for this very question."""
    channel: str | None = None
    restrictions: tuple[Rules, ...] = ()
    obstacle: str | None = None
    hides_text: bool = False
    """The notifier's channel or the request's secrets are not known, so not even the subject may be shown."""
    message: MessageRef | None = None
    mention: tuple[str, ...] = ()
    """Those whom the notifier could not mention itself."""


def read_handoff(found: tuple[object, datetime] | None, snapshot: Snapshot) -> HandoffFacts:
    if found is None:
        return HandoffFacts()
    value, written = found
    try:
        stored = _Stored.model_validate(value)
    except ValidationError:
        return _closed(_UNREADABLE_HANDOFF, _channel_alone(value))
    notifiers = stored.notifiers
    channel = _first_channel(notifiers)
    if stored.failed:
        return _closed(_NOTIFIER_FAILED, channel)
    message = next((each.message for each in notifiers if each.message and each.channel == channel), None)
    try:
        limits = tuple(Rules(**read_keys(Rules, each.restrictions)) for each in notifiers)
        handoff = HandoffFacts(channel=channel, restrictions=limits)
    except BadKeys:
        # A rule from a later release may be as strict as `link_only`.
        handoff = HandoffFacts(channel=channel, restrictions=(Rules(link_only=True),), obstacle=_UNREADABLE_HANDOFF)
    if stored.attempt != snapshot.attempt.id or written < snapshot.attempt.created:
        # Left by an earlier question. Its limits still hold, since dropping them could only widen who may answer.
        return handoff
    mention = [name for each in notifiers for name in each.mention if not (each.message and _is_id(name))]
    return handoff.model_copy(update={"current": stored, "message": message, "mention": tuple(mention)})


def _closed(why: str, channel: str | None) -> HandoffFacts:
    return HandoffFacts(channel=channel, restrictions=(Rules(link_only=True),), obstacle=why, hides_text=True)


def _first_channel(notifiers: Iterable[_Addressed]) -> str | None:
    """Never whichever managed to post: a body meant for a private channel would go to the next notifier's."""
    channel = next((each.channel for each in notifiers if each.channel), None)
    return None if channel == UNKNOWN_CHANNEL else channel


def _channel_alone(value: object) -> str | None:
    """So that a card meant for a private channel does not fall to the route's."""
    try:
        return _first_channel(_Addresses.model_validate(value).notifiers)
    except ValidationError:
        return None


def _is_id(name: str) -> bool:
    return is_user_id(name) or is_group_id(name)


def new_request(
    snapshot: Snapshot,
    handoff: HandoffFacts,
    *,
    target: str,
    tags: tuple[str, ...],
    starter: str | None,
    airflow_renews: bool,
    seen_at: float,
) -> Request:
    stored, path = handoff.current, snapshot.attempt.path
    is_repeat = snapshot.attempt.try_number > 1 and not airflow_renews and not snapshot.asked_in_this_try
    question, stale = _current_question(snapshot, stored, is_repeat=is_repeat)
    question, map_label, secret_obstacle = _masked(question, snapshot, stored)
    question = with_output(
        with_tool_calls(question),
        prompt=stored.prompt if stored and stored.prompt is not None else snapshot.rendered_prompt,
        schema=stored.output_schema if stored else None,
        has_earlier_draft=is_repeat,
    )
    if handoff.hides_text:
        question, map_label = _blank(question, path.task_id), None
    withheld = stored.failing_options if stored else ()
    obstacle = (
        (None if path.is_addressable else _UNADDRESSABLE)
        or handoff.obstacle
        or (_UNREADABLE_REQUEST if snapshot.unreadable else None)
        or (_MAYBE_STALE if stale else None)
        or secret_obstacle
        or ("Every option would fail the task. Fix the DAG." if set(question.options) <= set(withheld) else None)
        or form.obstacle(question)
    )
    terms = Terms(
        dag_id=path.dag_id,
        task_id=path.task_id,
        deployment=snapshot.attempt.deployment,
        tags=tags,
        starter=starter,
        assignees=snapshot.assignees,
        restrictions=handoff.restrictions,
        obstacle=obstacle,
    )
    return Request(
        attempt=snapshot.attempt,
        question=question,
        terms=terms,
        target=target,
        routed=handoff.channel is None,
        group=group_of(snapshot.attempt, target),
        base_url=stored and stored.base_url,
        seen_at=seen_at,
        deadline=stored and stored.deadline,
        map_label=map_label,
        withheld=withheld,
    )


def _current_question(snapshot: Snapshot, stored: _Stored | None, *, is_repeat: bool) -> tuple[Question, bool]:
    """This attempt's question, and whether that is in doubt: before 3.4 Airflow keeps the first one that was asked."""
    if snapshot.unreadable:
        return snapshot.question, False
    if stored and stored.subject is not None:
        text, stale = (stored.subject, stored.body or ""), is_repeat and stored.digest != _digest(snapshot, stored)
    elif not is_repeat:
        return snapshot.question, False
    elif snapshot.rendered_text and not any(is_secret(param.rules) for param in snapshot.question.params):
        # With a password param, only the first attempt's default could have been cut from the text.
        text, stale = snapshot.rendered_text, False
    else:
        text, stale = (_neutral_subject(snapshot.attempt.path.task_id), ""), True
    return snapshot.question.model_copy(update={"subject": text[0], "body": text[1]}), stale


def _digest(snapshot: Snapshot, stored: _Stored) -> str:
    question = snapshot.question
    if stored.prompt is None or not is_output_review(question):
        return snapshot.digest
    return review_digest(question.defaults, bool(question.params), [user.id for user in snapshot.assignees])


def _masked(question: Question, snapshot: Snapshot, stored: _Stored | None) -> tuple[Question, str | None, str | None]:
    """The question and the map label without Airflow's secrets, and why that leaves too little to answer in Slack."""
    label = snapshot.map_label
    # The notifier's copies are never truncated, so they take the place of Airflow's.
    from_notifier = {name: MaskedCopy(text=text) for name, text in (stored.masked_text if stored else {}).items()}
    copies = (snapshot.masked_copies or {}) | from_notifier
    if masking.unlocated(question, copies):
        return _blank(question, snapshot.attempt.path.task_id), None, _SECRET_IN_TEXT
    # On a repeat attempt the two differ: the form is still that of Airflow's text.
    secrets = masking.find_secrets(snapshot.question, label, copies) | masking.find_secrets(question, label, copies)
    form_parts = masking.secret_form_parts(question, secrets).union(stored.secret_form_parts if stored else ())
    obstacle = _SECRET_IN_FORM if form_parts else None
    return masking.without_secrets(question, secrets, form_parts), label and cut_out(label, secrets), obstacle


def _blank(question: Question, task_id: str) -> Question:
    """Approve and Reject give nothing away, and let the card say how the request ended."""
    return Question(subject=_neutral_subject(task_id), options=question.options if question.is_approval else (MASK,))


def _neutral_subject(task_id: str) -> str:
    return f"{task_id} needs an answer"
