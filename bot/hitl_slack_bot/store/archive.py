"""What stays of a pruned request, so that its card's `Show all` works for as long as the audit is kept."""

import json
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core.chain import digest
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.store.contents import Contents
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.tables import archive, messages, requests, texts


class Archived(NamedTuple):
    request: Request
    channel: str
    """Where its card is."""


class Archive:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._texts = Contents(database, texts)
        insert = database.insert(archive)
        self._save = insert.on_conflict_do_update(index_elements=["key"], set_=dict(insert.excluded))

    async def add(self, connection: AsyncConnection, threads: Collection[str]) -> None:
        """Those ended requests of these threads that have a card."""
        query = (
            select(requests.c.data, requests.c.ended_at, func.coalesce(messages.c.channel_id, messages.c.target))
            .join_from(requests, messages, messages.c.id == requests.c.thread)
            .where(requests.c.thread.in_(threads), requests.c.card.is_not(None))
        )
        rows, questions = [], []
        for data, ended_at, channel in await connection.execute(query):
            request = _as_shown(Request.model_validate_json(data))
            question, rest = request.question.model_dump_json(), request.model_dump_json(exclude={"question", "sent"})
            questions.append((question, ended_at))
            where = {"key": request.key, "ended_at": ended_at, "channel": channel}
            rows.append(where | {"question": digest(question), "data": rest})
        if rows:
            await self._texts.keep(connection, questions)
            await connection.execute(self._save, rows)

    async def get(self, key: str) -> Archived | None:
        query = select(archive.c.data, texts.c.data, archive.c.channel).where(archive.c.key == key)
        for rest, question, channel in await self._db.rows(query.where(texts.c.digest == archive.c.question)):
            return Archived(Request.model_validate(json.loads(rest) | {"question": json.loads(question)}), channel)
        return None


def _as_shown(request: Request) -> Request:
    """A link-only request keeps no more than its card shows."""
    if not request.terms.hidden_by:
        return request
    question, outcome = request.question, request.outcome
    bare = Question(subject=question.subject, options=question.options if question.is_approval else ())
    if outcome and outcome.answer:
        outcome = outcome.but(answer=outcome.answer.but(values={}), feedback=None)
    return request.but(question=bare, outcome=outcome, map_label=None, proposal=None, withheld=())
