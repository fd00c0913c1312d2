"""What a message should show now."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import structlog

from hitl_slack_bot.core import notes
from hitl_slack_bot.core.message import Message, Note
from hitl_slack_bot.core.placement import is_misplaced
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.request import Request, read_card_id
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.core.wording import named
from hitl_slack_bot.delivery.ownership import Ownership
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.runtime.workers import log_context
from hitl_slack_bot.slack import group
from hitl_slack_bot.slack.actions import marked
from hitl_slack_bot.slack.card import Card, stub
from hitl_slack_bot.slack.note import note_message
from hitl_slack_bot.store.requests import Requests

log = structlog.get_logger()


class AwaitsReview(Exception):
    """The route has changed, and whether the card moves is not decided yet."""


@dataclass
class Drawing:
    layouts: Iterator[dict[str, Any]]
    """Plainer layouts, to try in order if Slack refuses `content`."""
    content: dict[str, Any]
    is_open: bool
    """Whether the message is still worth posting. If not, it is only updated where it exists already."""

    @property
    def digest(self) -> str:
        return fingerprint(self.content)


@dataclass
class Painter:
    requests: Requests
    cards: Cards
    ownership: Ownership
    sending: Mapping[str, str]
    """Request key -> the person whose answer is taking a while."""
    now: Clock

    async def draw(self, message: Message) -> Drawing | None:
        """None when the store has no request for a message that needs one."""
        if note := message.note:
            is_open = message.until is None or self.now() < message.until
            is_open = is_open and (not note.while_open or await self.requests.any_open(message.parent or ""))
            if note.quote:
                return await self._quoting(message, note, note.quote.key)
            return _drawing(message, [lambda: note_message(note)], is_open=is_open)
        if message.kind == "note":
            # It was found after a lost database, without its text, and is redrawn only to lose its quote.
            return _drawing(message, [lambda: note_message(notes.ROUND_HIDDEN)], is_open=False)
        return await (self._card(message) if message.kind == "card" else self._parent(message))

    def draw_forgotten(self, message: Message) -> Drawing:
        assert message.origin
        attempt, link = message.origin.attempt, self.cards.source.links(message.origin).run
        title = named(self.cards.routing.of(attempt.deployment).name, attempt.path.task_id)
        return _drawing(message, [lambda: group.forgotten_parent(title, link)], is_open=False)

    async def _quoting(self, message: Message, note: Note, key: str) -> Drawing:
        request, bare = await self.requests.get(key), note.but(quote=None)
        may_quote = request and request.thread == message.parent and not self.cards.of(request).rules.link_only
        layouts = [lambda: note_message(note if may_quote else bare), lambda: note_message(bare)]
        return await asyncio.to_thread(_drawing, message, layouts, is_open=True)

    async def _card(self, message: Message) -> Drawing | None:
        if (request := await self.requests.get(read_card_id(message.id)[0])) is None:
            return None
        card = self._card_of(request)
        if request.card != message.id:
            return _drawing(message, [lambda: stub(card)], is_open=False)
        rules = rules_for(request.terms, self.cards.routing)
        if not request.outcome and is_misplaced(request, rules) and not rules.link_only:
            raise AwaitsReview
        # In a thread, so that drawing a large request does not delay the acknowledgement of a click.
        return await asyncio.to_thread(_drawing, message, card.layouts(), is_open=request.outcome is None)

    async def _parent(self, message: Message) -> Drawing | None:
        if (sample := await self.requests.sample_of(message.id)) is None:
            return None if message.origin else _drawing(message, [group.emptied_parent], is_open=False)
        card, tally, partial = self._card_of(sample), await self.requests.tally(message.id), message.origin is not None
        answered = await self.requests.followed_in(message.id) if sample.outcome else None
        followed = self.cards.of(answered) if answered else None
        layouts = [lambda: group.parent(card, tally, partial=partial, followed=followed)]
        return _drawing(message, layouts, is_open=sample.outcome is None)

    def _card_of(self, request: Request) -> Card:
        log_context(request.attempt)
        return replace(self.cards.of(request), sending=self.sending.get(request.key), owner=self.ownership.names[0])


def _drawing(message: Message, layouts: list[Callable[[], dict[str, Any]]], *, is_open: bool) -> Drawing:
    def drawn() -> Iterator[dict[str, Any]]:
        for layout in layouts:
            try:
                content = layout()
            except Exception as error:
                if layout is layouts[-1]:
                    raise
                # Log only the error's type: its message could quote a body or a value.
                log.error("a card could not be drawn, so a plainer one is", error=type(error).__name__)
            else:
                yield content | {"blocks": marked(content["blocks"], message.id)}

    each = drawn()
    return Drawing(each, next(each), is_open)
