"""Short messages: refusals, reminders and reports."""

from typing import Any

from hitl_slack_bot.core.message import Note, Quote
from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack import blocks, quoting
from hitl_slack_bot.slack.blocks import Block, span
from hitl_slack_bot.slack.card import link_button

_TEXT = 1_500
_QUOTE_SIZE = 6_000


def _words(note: Note) -> str:
    return f"{note.text} {note.advice}" if note.advice else note.text


def note_blocks(note: Note) -> list[Block]:
    line = [span(shorten(_words(note), _TEXT))]
    if note.at:
        line += [span(" "), blocks.moment(note.at), span(".")]
    if note.people:
        line += [span(" "), *blocks.people([shorten(name, 80) for name in note.people])]
    layout = [blocks.paragraph(*line)]
    if note.quote:
        layout += _quote_blocks(note.quote)
    if note.subject:
        layout.append(blocks.context(shorten(note.subject, 300)))
    if note.link:
        layout.append(blocks.actions(link_button(note.link)))
    return layout


def _quote_blocks(quote: Quote) -> list[Block]:
    if quote.before == quote.text:
        return [blocks.context("Nothing changed from the draft before.")]
    if quote.before is None:
        (quoted, is_cut), remarks = quoting.quote(quote.text, _QUOTE_SIZE), []
    else:
        quoted, is_cut = quoting.quote_changes(quote.before, quote.text, _QUOTE_SIZE)
        remarks = ["Changes from the draft before: removed words are struck through, and new ones are bold."]
    remarks += ["Shortened to fit. Airflow has the whole."] * is_cut
    return [*quoted, blocks.context(" ".join(remarks))] if remarks else quoted


def note_message(note: Note) -> dict[str, Any]:
    return blocks.content(_words(note), note_blocks(note))


def note_view(note: Note) -> Block:
    return blocks.modal("Nothing was sent", note_blocks(note))
