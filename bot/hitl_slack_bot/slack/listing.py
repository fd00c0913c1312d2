"""The list of what a person may answer: on Home, from `/approvals`, and from a mapped task's parent."""

from collections.abc import Sequence

from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.core.click import Place
from hitl_slack_bot.core.wording import quoted, shorten
from hitl_slack_bot.slack import blocks
from hitl_slack_bot.slack.actions import Verb
from hitl_slack_bot.slack.blocks import Block, button, paragraph, span
from hitl_slack_bot.slack.card import ROW, Card

_FRAME = 6
PAGE = (blocks.VIEW_BLOCKS - _FRAME) // (ROW.blocks + 1)

_DID = {"answered": "Answered", "voted": "Voted", "withdrew": "Withdrew a vote", "task_failed": "The task failed after"}


def listing(
    cards: Sequence[Card], total: int, place: Place, decisions: Sequence[AuditRecord], *, is_all: bool = True
) -> Block:
    number = f"{total:,}" if is_all else f"{total:,} or more"
    layout = [blocks.title(f"Waiting for you: {number}" if total else "Nothing is waiting for you")]
    if not total:
        layout.append(blocks.context("This list holds the requests that you may answer, in channels that you can see."))
    for card in cards:
        layout += [*card.draw(ROW), {"type": "divider"}]
    first = place.page * PAGE
    buttons = [button("Refresh", Verb.PAGE.id(place.page))]
    if place.page:
        buttons.insert(0, button("Previous", Verb.PAGE.id(place.page - 1)))
    if first + PAGE < total:
        buttons.insert(-1, button("Next", Verb.PAGE.id(place.page + 1)))
    if total > PAGE:
        layout.append(blocks.context(f"{first + 1:,} to {first + len(cards):,} of {number}"))
    layout.append(blocks.actions(*buttons))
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


def _lines(decisions: Sequence[AuditRecord]) -> list[Block]:
    lines = []
    for record in decisions:
        did = shorten(f"{_DID[record.result]} {quoted(record.options)}".strip(), 120)
        subject = shorten(record.subject or record.task_id or "", 120)
        lines += [span("\n"), span(did, bold=True), span(f" · {subject} · "), blocks.moment(record.at)]
    return lines[1:]
