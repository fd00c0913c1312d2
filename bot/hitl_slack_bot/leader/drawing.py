"""What a message should show now."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import structlog

from hitl_slack.link import run_link
from hitl_slack_bot.core.message import Message
from hitl_slack_bot.core.placement import is_misplaced
from hitl_slack_bot.core.policy import rules_for
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.request import read_card_id
from hitl_slack_bot.leader.term import Term
from hitl_slack_bot.service.work import about
from hitl_slack_bot.slack import group
from hitl_slack_bot.slack.actions import marked
from hitl_slack_bot.slack.card import stub
from hitl_slack_bot.slack.note import note_message

log = structlog.get_logger()


class AwaitsReview(Exception):
    """The route has changed, and whether the card moves is not decided yet."""


@dataclass
class Drawing:
    layouts: Iterator[dict[str, Any]]
    """Plainer ones, for when Slack refuses `content`."""
    content: dict[str, Any]
    is_open: bool
    """Whether it is still worth posting, as against only correcting."""

    @property
    def digest(self) -> str:
        return fingerprint(self.content)


async def draw(term: Term, message: Message) -> Drawing | None:
    """None when the store has no request for the message."""
    bot = term.bot
    if message.note:
        note = message.note
        is_open = message.until is None or bot.now() < message.until
        is_open = is_open and (not note.while_open or await bot.store.requests.any_open(message.parent or ""))
        return _drawing(message, [lambda: note_message(note)], is_open=is_open)
    requests = bot.store.requests
    if message.kind == "card":
        if (request := await requests.get(read_card_id(message.id)[0])) is None:
            return None
        about(request.attempt.path)
        card = replace(bot.card(request, term.sending.get(request.key)), owner=term.owner)
        if request.card != message.id:
            return _drawing(message, [lambda: stub(card)], is_open=False)
        rules = rules_for(request.terms, bot.routing)
        if not request.outcome and is_misplaced(request, rules) and not rules.hidden:
            raise AwaitsReview
        # In a thread, so that a large request delays nobody's acknowledgement.
        return await asyncio.to_thread(_drawing, message, card.layouts(), is_open=request.outcome is None)
    if (sample := await requests.sample_of(message.id)) is None:
        return None if message.origin else _drawing(message, [group.emptied_parent], is_open=False)
    about(sample.attempt.path)
    card, tally = replace(bot.card(sample), owner=term.owner), await requests.tally(message.id)
    partial = message.origin is not None
    return _drawing(message, [lambda: group.parent(card, tally, partial=partial)], is_open=sample.outcome is None)


def draw_forgotten(term: Term, message: Message) -> Drawing | None:
    if message.origin is None:
        return None
    path = message.origin.attempt.path
    link = run_link(term.bot.public_url or term.bot.airflow_url, path.dag_id, path.run_id)
    return _drawing(message, [lambda: group.forgotten_parent(path.task_id, link)], is_open=False)


def _drawing(message: Message, layouts: list[Callable[[], dict[str, Any]]], *, is_open: bool) -> Drawing:
    def drawn() -> Iterator[dict[str, Any]]:
        for layout in layouts:
            try:
                content = layout()
            except Exception as error:
                if layout is layouts[-1]:
                    raise
                # Without its message, which could quote a body or a value.
                log.error("a card could not be drawn, so a plainer one is", error=type(error).__name__)
            else:
                yield content | {"blocks": marked(content["blocks"], message.id)}

    each = drawn()
    return Drawing(each, next(each), is_open)
