"""A mapped task: one parent message with live counts, and one answer for many of its indexes."""

from collections.abc import Sequence
from typing import Any

from hitl_slack_bot.core.click import Batch
from hitl_slack_bot.core.message import Tally
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.wording import count, shorten, tallied
from hitl_slack_bot.slack import blocks, options
from hitl_slack_bot.slack.actions import Tag, Verb
from hitl_slack_bot.slack.blocks import Block, button, paragraph, span
from hitl_slack_bot.slack.card import Card, link_button, origin
from hitl_slack_bot.slack.reason import reason_inputs

_SUBJECT = 200


def parent(sample: Card, tally: Tally, *, partial: bool = False, followed: Card | None = None) -> dict[str, Any]:
    """`sample` is the first index that can still be answered, or else the first of all.

    A parent found after a lost database is `partial`: the indexes that had ended by then are not counted.
    `followed` is an index that knows what became of the run, once none is waiting.
    """
    request = sample.request
    total = sum(tally.counts.values())
    still_open = tally.counts.get("waiting", 0) + tally.counts.get("no_buttons", 0)
    heading = sample.named(f"{shorten(request.path.task_id, 120)}: {count(total, 'request')}")
    example = shorten(request.subject, _SUBJECT) + (f"\n…and {total - 1:,} more" if total > 1 else "")

    buttons = []
    if tally.counts.get("waiting"):
        if tally.shape and options.fits_buttons(request.question, request.withheld):
            buttons += [
                _bulk_button(request, index, tally.shape)
                for index in options.offered(request.question, request.withheld)
            ]
        buttons.append(button("Answer one by one…", Verb.LIST.id(), value=request.thread))
    where = []
    if sample.rules.is_removed and still_open:
        where = [request.why_no_buttons or ""]
    elif partial:
        where = ["Any that ended earlier are not counted here; Airflow has them."]
    elif tally.cards == total:
        where = ["Each is in this thread."]
    elif tally.cards:
        where = [f"This thread has {count(tally.cards, 'card')}."]
    tag = Tag(attempt=request.attempt, owner=sample.owner, votes=tally.votes_id)
    run, log = (followed or sample).run_report()
    layout = [
        blocks.title(heading),
        paragraph(span(example)),
        paragraph(span(tallied(tally), bold=True)),
        *run,
        blocks.actions(*buttons, *log, link_button(sample.run_link, tag if still_open else None)),
        blocks.context(" · ".join([*origin(request), *where])),
    ]
    return blocks.content(heading, layout)


def forgotten_parent(title: str, link: str) -> dict[str, Any]:
    """For a parent found after a lost database, when none of its indexes waits any more."""
    line = blocks.section("Nothing here is waiting any more. Airflow has the answers.")
    return blocks.content(title, [blocks.title(title), line, blocks.actions(link_button(link))])


def emptied_parent() -> dict[str, Any]:
    line = "These requests have moved to a newer message."
    return blocks.content(line, [blocks.section(line)])


def _bulk_button(request: Request, index: int, shape: str) -> Block:
    question = request.question
    label = options.labels(question, 60)[index]
    text = f"{question.options[index]} all" if question.is_approval else f"{label} for all"
    return button(
        text, Verb.BULK.id(f"{index}:{shape}"), value=request.thread, style=options.option_style(question, index)
    )


def confirmation(batch: Batch, first_few: Sequence[Card]) -> Block:
    total = len(batch.keys)
    listed = [f"• {shorten(card.subject, _SUBJECT)}" for card in first_few]
    if total > len(listed):
        listed.append(f"…and {total - len(listed):,} more")
    layout = [
        paragraph(span(f"Answer “{shorten(batch.label, 1_000)}” to {count(total, 'request')}?", bold=True)),
        paragraph(span("\n".join(listed))),
        blocks.context(
            "Each one's rules are checked, and you get a report. Requests that arrive later are not included."
        ),
    ]
    layout += reason_inputs(first_few[0].rules, first_few[0].request.question, (batch.label,))
    submit = f"Answer {total:,}"
    return blocks.modal("Answer all", layout, submit=submit, callback_id=Verb.BULK.value, private_metadata=batch.id)
