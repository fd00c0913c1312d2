"""Finding and removing the bot's own messages in a channel."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from html import unescape
from typing import Any

import structlog

from hitl_slack_bot.core.message import MessageRef, Origin, Urgency
from hitl_slack_bot.slack.actions import Tag, mark_of, revision_of, tag_of, users_named
from hitl_slack_bot.slack.api import SlackApi, SlackRefused

log = structlog.get_logger()

_PAGE = 200
_MOST_PAGES = 25


@dataclass(frozen=True)
class Found:
    id: str
    ref: MessageRef
    tag: Tag | None
    """Which request the message shows. None unless that request is shown as open."""
    text: str
    users: tuple[str, ...]
    has_replies: bool
    revision: int

    @property
    def origin(self) -> Origin | None:
        return Origin(attempt=self.tag.attempt, subject=self.text, hidden=self.tag.hidden) if self.tag else None


class History:
    def __init__(self, slack: SlackApi, bot_id: str) -> None:
        self._slack = slack
        self._bot_id = bot_id

    async def since(self, channel: str, oldest: float, thread_ts: str | None = None) -> AsyncIterator[Found]:
        pages = 0
        async for page in self._pages(channel, thread_ts, Urgency.CLOSING, oldest=f"{oldest:.6f}", limit=_PAGE):
            for message in page["messages"]:
                if message["ts"] != thread_ts and (found := self._recognise(channel, message)):
                    yield found
            if (pages := pages + 1) == _MOST_PAGES:
                return

    async def at(self, ref: MessageRef, thread_ts: str | None, urgency: Urgency) -> Found | None:
        """None when the message is gone."""
        exactly = {"oldest": ref.ts, "latest": ref.ts, "inclusive": True, "limit": 2}
        async for page in self._pages(ref.channel_id, thread_ts, urgency, **exactly):
            for message in page["messages"]:
                # A deleted message that has replies leaves a tombstone.
                if message["ts"] == ref.ts and message.get("subtype") != "tombstone":
                    return self._recognise(ref.channel_id, message)
        return None

    async def remove(self, spare: MessageRef) -> None:
        try:
            await self._slack.call("chat.delete", Urgency.CLOSING, channel=spare.channel_id, ts=spare.ts)
        except SlackRefused as error:
            log.info("a spare message stays", error=error.code)

    async def _pages(
        self, channel: str, thread_ts: str | None, urgency: Urgency, **params: Any
    ) -> AsyncIterator[dict[str, Any]]:
        method = "conversations.replies" if thread_ts else "conversations.history"
        try:
            async for page in self._slack.pages(method, urgency, channel=channel, ts=thread_ts, **params):
                yield page
        except SlackRefused as error:
            if error.code != "thread_not_found":
                raise

    def _recognise(self, channel: str, message: dict[str, Any]) -> Found | None:
        if message.get("bot_id") != self._bot_id or not (mark := mark_of(message)):
            return None
        ref, text = MessageRef(channel_id=channel, ts=message["ts"]), unescape(message.get("text", ""))
        return Found(
            mark,
            ref,
            tag_of(message),
            text,
            users_named(message),
            bool(message.get("reply_count")),
            revision_of(message),
        )
