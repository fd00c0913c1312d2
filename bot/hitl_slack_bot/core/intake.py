"""From what Airflow holds and what the notifier left, to a request."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from hitl_slack.link import is_web_address
from hitl_slack.names import clean_channel, clean_people, is_group_id, is_user_id
from hitl_slack.params import is_secret
from hitl_slack_bot.core import form
from hitl_slack_bot.core.message import Spot
from hitl_slack_bot.core.question import Frozen, Question
from hitl_slack_bot.core.request import Request, Restriction, Terms, group_of
from hitl_slack_bot.core.snapshot import Snapshot

People = Annotated[tuple[str, ...], AfterValidator(clean_people)]

_UNREADABLE_HANDOFF = (
    "The bot cannot read the rules of the DAG's Slack notifier. It may need an upgrade, or rights to XComs."
)
_UNREADABLE_REQUEST = "The bot cannot read this request."
_MAYBE_STALE = "This task is asking again, and Airflow may still show its earlier request. Check before you answer."
_LAST_SECOND_OF_9999 = 253_402_300_799


class _Restriction(Restriction):
    model_config = ConfigDict(extra="allow")

    approvers: People | None = None


class _Addressed(Frozen):
    channel: Annotated[str, AfterValidator(clean_channel)] | None = None


class _Addresses(Frozen):
    notifiers: tuple[_Addressed, ...]


class _Notifier(_Addressed):
    message: Spot | None = None
    mention: People = ()
    restrictions: _Restriction


class _Stored(Frozen):
    version: Literal[1]
    attempt: str
    notifiers: tuple[_Notifier, ...]
    base_url: Annotated[str, AfterValidator(lambda url: url if is_web_address(url) else None)] | None = None
    deadline: float | None = Field(default=None, gt=0, lt=_LAST_SECOND_OF_9999)
    subject: str | None = None
    body: str | None = None
    digest: str | None = None
    failing_options: tuple[str, ...] = ()


class Briefing(Frozen):
    """What a hand-off means for one request. The default is that of a task with no notifier."""

    current: _Stored | None = None
    """Set only when the hand-off was written for this very question."""
    channel: str | None = None
    restrictions: tuple[Restriction, ...] = ()
    obstacle: str | None = None
    message: Spot | None = None
    mention: tuple[str, ...] = ()
    """Those whom the notifier could not mention itself."""


def read_handoff(found: tuple[object, datetime] | None, snapshot: Snapshot) -> Briefing:
    if found is None:
        return Briefing()
    value, written = found
    # What cannot be read may have said `link_only`, so nothing but the subject is shown.
    unreadable = Briefing(restrictions=(Restriction(link_only=True),), obstacle=_UNREADABLE_HANDOFF)
    try:
        stored = _Stored.model_validate(value)
    except ValidationError:
        return unreadable.model_copy(update={"channel": _channel_alone(value)})
    notifiers = stored.notifiers
    channel = _first_channel(notifiers)
    message = next((each.message for each in notifiers if each.message and each.channel == channel), None)
    known = not any(each.restrictions.model_extra for each in notifiers)
    limits = tuple(Restriction(**each.restrictions.model_dump()) for each in notifiers)
    handoff = Briefing(restrictions=limits) if known else unreadable
    handoff = handoff.model_copy(update={"channel": channel})
    if stored.attempt != snapshot.attempt.id or written < snapshot.attempt.created:
        # Left by an earlier question. Its limits still hold, since dropping them could only widen who may answer.
        return handoff
    mention = [name for each in notifiers for name in each.mention if not (each.message and _is_id(name))]
    return handoff.model_copy(update={"current": stored, "message": message, "mention": tuple(mention)})


def _first_channel(notifiers: Iterable[_Addressed]) -> str | None:
    """Never whichever managed to post: a body meant for a private channel would go to the next notifier's."""
    return next((each.channel for each in notifiers if each.channel), None)


def _channel_alone(value: object) -> str | None:
    """So that a subject meant for a private channel does not fall to the route's."""
    try:
        return _first_channel(_Addresses.model_validate(value).notifiers)
    except ValidationError:
        return None


def _is_id(name: str) -> bool:
    return is_user_id(name) or is_group_id(name)


def take_up(
    snapshot: Snapshot,
    handoff: Briefing,
    *,
    target: str,
    tags: tuple[str, ...],
    starter: str | None,
    airflow_renews: bool,
    seen_at: float,
) -> Request:
    stored = handoff.current
    question, stale = snapshot.question, False
    if snapshot.attempt.try_number > 1 and not airflow_renews:
        question, stale = _repeated(snapshot, stored)
    withheld = stored.failing_options if stored else ()
    obstacle = (
        handoff.obstacle
        or (_UNREADABLE_REQUEST if snapshot.unreadable else None)
        or (_MAYBE_STALE if stale else None)
        or ("Every option would fail the task. Fix the DAG." if set(question.options) <= set(withheld) else None)
        or form.obstacle(question)
    )
    path = snapshot.attempt.path
    terms = Terms(
        dag_id=path.dag_id,
        task_id=path.task_id,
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
        map_label=snapshot.map_label,
        withheld=withheld,
    )


def _repeated(snapshot: Snapshot, stored: _Stored | None) -> tuple[Question, bool]:
    """Before 3.4 Airflow keeps the first attempt's request. Gives this attempt's, and whether that is in doubt."""
    if stored and stored.subject is not None:
        text, stale = (stored.subject, stored.body or ""), stored.digest != snapshot.digest
    elif snapshot.rendered_text and not any(is_secret(param.rules) for param in snapshot.question.params):
        # With a secret, only the first attempt's could have been cut from the text.
        text, stale = snapshot.rendered_text, False
    else:
        text, stale = (f"{snapshot.attempt.path.task_id} needs an answer", ""), True

    return snapshot.question.model_copy(update={"subject": text[0], "body": text[1]}), stale
