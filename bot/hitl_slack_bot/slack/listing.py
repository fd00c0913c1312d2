"""The list of what a person may answer: on Home, from `/approvals`, and from a mapped task's parent."""

from collections.abc import Sequence

from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.runs import run_name
from hitl_slack_bot.core.waiting import waits_for
from hitl_slack_bot.core.wording import duration, named, quoted, shorten
from hitl_slack_bot.slack import blocks
from hitl_slack_bot.slack.actions import Verb
from hitl_slack_bot.slack.blocks import Block, button, paragraph, span
from hitl_slack_bot.slack.card import ROW, Card

OWN_RUNS = 10
_MOST_NAMED = 5
_FRAME = 9
PAGE = (blocks.VIEW_BLOCKS - _FRAME) // (ROW.blocks + 1)

_DID = {"answered": "Answered", "voted": "Voted", "withdrew": "Withdrew a vote", "task_failed": "The task failed after"}


def listing(
    cards: Sequence[Card],
    total: int,
    place: Place,
    decisions: Sequence[AuditRecord],
    own_runs: Sequence[tuple[Card, int]],
    now: float,
    *,
    is_all: bool = True,
    unreachable: Sequence[str] = (),
) -> Block:
    number = f"{total:,}" if is_all and not unreachable else f"{total:,} or more"
    layout = [blocks.title(f"Waiting for you: {number}" if total or unreachable else "Nothing is waiting for you")]
    if not total:
        layout.append(blocks.context("This list holds the requests that you may answer, in channels that you can see."))
    if unreachable:
        layout.append(blocks.context(f"Not listed, as it could not be checked just now: {', '.join(unreachable)}."))
    for card in cards:
        *row, about = card.draw(ROW)
        age = blocks.plain(f"waiting for {_age(card, now)}")
        layout += [*row, about | {"elements": [age, *about["elements"]]}, {"type": "divider"}]
    first = place.page * PAGE
    buttons = [button("Refresh", Verb.PAGE.id(place.page))]
    if place.page:
        buttons.insert(0, button("Previous", Verb.PAGE.id(place.page - 1)))
    if first + PAGE < total:
        buttons.insert(-1, button("Next", Verb.PAGE.id(place.page + 1)))
    if total > PAGE:
        layout.append(blocks.context(f"{first + 1:,} to {first + len(cards):,} of {number}"))
    layout.append(blocks.actions(*buttons))
    if own_runs:
        lines = [part for card, size in own_runs[:OWN_RUNS] for part in _own_run(card, size, now)]
        more = [span("\n…and more")] if len(own_runs) > OWN_RUNS else []
        layout += [blocks.title("Your runs"), paragraph(*lines[1:], *more)]
    if decisions:
        layout += [blocks.title("Your recent decisions"), paragraph(*_lines(decisions))]
    return _view(layout, place)


def placeholder(text: str, place: Place) -> Block:
    return _view([blocks.section(text)], place)


def _view(layout: list[Block], place: Place) -> Block:
    where = place.model_dump_json()
    if place.surface == "home":
        return {"type": "home", "blocks": layout, "private_metadata": where}
    return blocks.modal("Approvals", layout, private_metadata=where)


def _age(card: Card, now: float) -> str:
    return duration(now - card.request.waiting_since)


def _own_run(card: Card, size: int, now: float) -> list[Block]:
    request = card.request
    subject = shorten(card.subject, 120) + (f" and {size - 1:,} more" if size > 1 else "")
    names = [shorten(name, 60) for name in waits_for(request, card.rules)]
    return [
        span("\n"),
        span(subject, bold=True),
        span(f" · {run_name(request)} · waiting {_age(card, now)} for "),
        *(blocks.people(names[:_MOST_NAMED]) or [span("an answer")]),
        *([span(" and others")] if len(names) > _MOST_NAMED else []),
        *([span(" in Airflow")] if card.has_no_buttons else []),
        *([span(" · its DAG is paused")] if request.paused else []),
    ]


def _lines(decisions: Sequence[AuditRecord]) -> list[Block]:
    lines = []
    for record in decisions:
        did = shorten(f"{_DID[record.result]} {quoted(record.options)}".strip(), 120)
        subject = shorten(named(record.airflow, record.subject or record.task_id or ""), 120)
        lines += [span("\n"), span(did, bold=True), span(f" · {subject} · "), blocks.moment(record.at)]
    return lines[1:]
