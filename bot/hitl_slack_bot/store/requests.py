"""Reading and writing requests."""

import json
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Executable, Select, bindparam, case, exists, false, func, or_, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from hitl_slack_bot.core import form
from hitl_slack_bot.core.message import Tally
from hitl_slack_bot.core.outcome import LONGEST_LOOK, VANISHED
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.request import THREAD_CARDS, Request, Vote
from hitl_slack_bot.core.snapshot import key_suffix
from hitl_slack_bot.store.database import Database
from hitl_slack_bot.store.tables import clicks, messages, requests

_OPEN = requests.c.status.in_(["waiting", "no_buttons"])
_GET = select(requests.c.data).where(requests.c.key == bindparam("key"))
_DUE = select(requests.c.key).where(requests.c.wake_at <= bindparam("now")).order_by(requests.c.wake_at)
# The start of `Request.run` in the JSON. A form's values could hold the same, so a match is parsed to be sure.
_HAS_RUN = requests.c.data.contains('"run":{"state":"')
_SUCCEEDED = requests.c.data.contains('"run":{"state":"succeeded","ended_at":')
_ENDED = select(requests.c.key).where(requests.c.ended_at.is_not(None))
_OPEN_DUE, _ENDED_DUE = _DUE.where(requests.c.ended_at.is_(None)), _DUE.where(requests.c.ended_at.is_not(None))


def _of(deployment: str | None) -> ColumnElement[bool]:
    """None stands for every deployment."""
    if deployment is None:
        return true()
    key = requests.c.key
    return key.endswith(key_suffix(deployment), autoescape=True) if deployment else ~key.contains("@")


@dataclass(frozen=True, slots=True)
class Candidate:
    """Enough of a waiting request to tell whether it belongs in someone's inbox."""

    key: str
    terms: str
    target: str
    channel_id: str | None
    votes: tuple[Vote, ...]


@dataclass(frozen=True, slots=True)
class Started:
    key: str
    thread: str
    channel: str
    """Its id, or the target until the card is posted."""


class Requests:
    def __init__(self, database: Database) -> None:
        self._db = database
        insert = database.insert(requests)
        self._save = insert.on_conflict_do_update(index_elements=["key"], set_=dict(insert.excluded))

    async def save(self, connection: AsyncConnection, request: Request, wake_at: float | None) -> None:
        question = request.question
        one_click = (
            request.group and request.status == "waiting" and not question.multiple and not form.has_fields(question)
        )
        # Each of an agent's drafts has to be read, so they are never answered all at once.
        one_click = one_click and not question.draft
        row = {
            "key": request.key,
            "thread": request.thread,
            "map_index": request.path.map_index,
            "status": request.status,
            "created_at": request.attempt.created_at,
            "seen_at": request.seen_at,
            "deadline": request.deadline,
            "wake_at": wake_at,
            "ended_at": request.outcome and request.outcome.at,
            "shape": fingerprint(question.options, request.withheld) if one_click else None,
            "voters": "".join(f"<{vote.user}>" for vote in request.votes),
            "terms": request.terms.model_dump_json(),
            "data": request.model_dump_json(),
            "card": request.card,
        }
        await connection.execute(self._save, row)

    async def get(self, key: str) -> Request | None:
        rows = await self._db.rows(_GET, {"key": key})
        return Request.model_validate_json(rows[0].data) if rows else None

    async def get_all(self, keys: Sequence[str]) -> list[Request]:
        rows = await self._db.rows(select(requests.c.key, requests.c.data).where(requests.c.key.in_(keys)))
        found = {row.key: row.data for row in rows}
        return [Request.model_validate_json(found[key]) for key in keys if key in found]

    async def wake_at(self, key: str) -> float | None:
        rows = await self._db.rows(select(requests.c.wake_at).where(requests.c.key == key))
        return rows[0].wake_at if rows else None

    async def open(self, deployment: str | None = None) -> dict[str, datetime]:
        """Each open request's key, with the time at which Airflow created it."""
        rows = await self._db.rows(select(requests.c.key, requests.c.created_at).where(_OPEN, _of(deployment)))
        return {key: datetime.fromisoformat(created_at) for key, created_at in rows}

    async def awaiting_drafts(self) -> list[str]:
        return await self._keys(select(requests.c.key).where(requests.c.status == "revising"))

    async def open_after(self, key: str, limit: int) -> list[str]:
        return await self._keys(select(requests.c.key).where(_OPEN, requests.c.key > key).order_by("key").limit(limit))

    async def open_or_followed(self, deployment: str) -> AsyncIterator[Request]:
        """Those that wait, and those whose run has not succeeded."""
        query = (
            select(requests.c.key, requests.c.data)
            .where(_OPEN | (_HAS_RUN & ~_SUCCEEDED), _of(deployment))
            .order_by("key")
        )
        after = ""
        while rows := await self._db.rows(query.where(requests.c.key > after).limit(100)):
            after = rows[-1].key
            for row in rows:
                yield Request.model_validate_json(row.data)

    async def followed_in(self, thread: str) -> Request | None:
        """The first index of a mapped task that knows what became of the run."""
        query = select(requests.c.data).where(requests.c.thread == thread, ~_OPEN, _HAS_RUN).order_by("map_index")
        rows = await self._db.rows(query.limit(1))
        return Request.model_validate_json(rows[0].data) if rows else None

    async def open_terms(self, deployment: str | None = None) -> list[tuple[str, str]]:
        """Each pair of terms, as JSON, and status that open requests have."""
        query = select(requests.c.terms, requests.c.status).where(_OPEN, _of(deployment)).distinct()
        return [*await self._db.rows(query)]

    async def with_terms(self, pairs: set[tuple[str, str]]) -> list[str]:
        rows = await self._db.rows(select(requests.c.key, requests.c.terms, requests.c.status).where(_OPEN))
        return [key for key, terms, status in rows if (terms, status) in pairs]

    async def with_votes(self) -> list[Request]:
        rows = await self._db.rows(select(requests.c.data).where(_OPEN, requests.c.voters != ""))
        return [Request.model_validate_json(row.data) for row in rows]

    async def open_groups(self) -> list[str]:
        query = select(requests.c.thread).where(_OPEN, requests.c.map_index >= 0).distinct()
        return [row.thread for row in await self._db.rows(query)]

    async def vanished_since(self, since: float, deployment: str | None = None) -> list[str]:
        gone = requests.c.status.in_(VANISHED), requests.c.ended_at > since
        return await self._keys(select(requests.c.key).where(*gone, _of(deployment)))

    async def due(self, now: float, *, ended: bool) -> list[str]:
        keys = [row.key for row in await self._db.rows(_ENDED_DUE if ended else _OPEN_DUE, {"now": now})]
        # A look that is further off than any is ever set was set before the clock was put back.
        return keys + await self._keys(_ENDED.where(requests.c.wake_at > now + LONGEST_LOOK + 10)) if ended else keys

    async def backlog(self, deployment: str) -> tuple[int, float | None]:
        """How many are open, and since when the oldest is."""
        count, oldest = (
            await self._db.rows(select(func.count(), func.min(requests.c.seen_at)).where(_OPEN, _of(deployment)))
        )[0]
        return count, oldest

    async def candidates(self, user: str, group: str | None) -> list[Candidate]:
        """Answerable requests on which this person has not acted yet, most urgent first."""
        if_voted = case((requests.c.voters != "", requests.c.data))
        acted = exists().where(clicks.c.key == requests.c.key, clicks.c.slack_user == user)
        query = (
            select(requests.c.key, requests.c.terms, messages.c.target, messages.c.channel_id, if_voted)
            .join_from(requests, messages, messages.c.id == requests.c.thread)
            .where(requests.c.status == "waiting", ~acted, ~requests.c.voters.contains(f"<{user}>"))
        )
        if group:
            query = query.where(requests.c.thread == group).order_by(requests.c.map_index)
        else:
            query = query.order_by(requests.c.deadline.nulls_last(), requests.c.created_at, requests.c.key)
        return [
            Candidate(key, terms, target, channel_id, Request.model_validate_json(data).votes if data else ())
            for key, terms, target, channel_id, data in await self._db.rows(query)
        ]

    async def any_has_starter(self, deployment: str) -> bool:
        return bool(
            await self._keys(
                select(requests.c.key).where(_OPEN, _of(deployment), requests.c.terms.contains('"starter":"')).limit(1)
            )
        )

    async def started_by(self, deployment: str, names: Collection[str]) -> list[Started]:
        """The open requests in runs that one of these Airflow users started, oldest first."""
        needles = [f'"starter":{json.dumps(name, ensure_ascii=False)},' for name in names]
        is_theirs = or_(false(), *(requests.c.terms.icontains(needle, autoescape=True) for needle in needles))
        query = (
            select(requests.c.key, requests.c.thread, func.coalesce(messages.c.channel_id, messages.c.target))
            .join_from(requests, messages, messages.c.id == requests.c.thread)
            .where(_OPEN, _of(deployment), is_theirs)
        )
        return [Started(*row) for row in await self._db.rows(query.order_by(requests.c.created_at, requests.c.key))]

    async def voted_on(self, user: str, group: str) -> list[str]:
        voted = requests.c.voters.contains(f"<{user}>")
        return await self._keys(
            select(requests.c.key).where(requests.c.thread == group, voted, _OPEN).order_by("map_index")
        )

    async def tally(self, thread: str, connection: AsyncConnection | None = None) -> Tally:
        columns = (requests.c.status, requests.c.shape)
        query = select(*columns, func.count(), func.count(requests.c.card)).filter_by(thread=thread).group_by(*columns)
        rows = await self._rows(query, connection)
        counts: dict[str, int] = {}
        for status, _, number, _ in rows:
            counts[status] = counts.get(status, 0) + number
        shapes = {shape for status, shape, *_ in rows if status == "waiting"}
        query = select(requests.c.key, requests.c.voters, requests.c.card).filter_by(thread=thread)
        voted = await self._rows(query.where(_OPEN, requests.c.voters != "").order_by("key"), connection)
        return Tally(
            counts,
            shapes.pop() if len(shapes) == 1 else None,
            cards=sum(cards for *_, cards in rows),
            voted=len(voted),
            votes_id=fingerprint([(key, voters) for key, voters, card in voted if card is None]),
        )

    async def alike(self, thread: str, shape: str) -> list[str]:
        return await self._keys(select(requests.c.key).filter_by(thread=thread, shape=shape).order_by("map_index"))

    async def share_terms(self, thread: str) -> bool:
        query = select(requests.c.terms).filter_by(thread=thread, status="waiting").distinct().limit(2)
        return len(await self._db.rows(query)) == 1

    async def any_open(self, thread: str, connection: AsyncConnection | None = None) -> bool:
        query = select(requests.c.key).where(requests.c.thread == thread, _OPEN)
        return bool(await self._rows(query.limit(1), connection))

    async def has_room(self, thread: str) -> bool:
        """Whether a mapped task's thread has fewer requests than it may have cards."""
        query = select(requests.c.key).filter_by(thread=thread).limit(THREAD_CARDS)
        return len(await self._keys(query)) < THREAD_CARDS

    async def sample_of(self, thread: str) -> Request | None:
        """The first that can be answered, or else the first that is open, or else the first."""
        rank = case({"waiting": 0, "no_buttons": 1}, value=requests.c.status, else_=2)
        query = select(requests.c.data).where(requests.c.thread == thread).order_by(rank, requests.c.map_index)
        rows = await self._db.rows(query.limit(1))
        return Request.model_validate_json(rows[0].data) if rows else None

    async def _rows(self, query: Executable, connection: AsyncConnection | None) -> Sequence[Any]:
        return (await connection.execute(query)).all() if connection else await self._db.rows(query)

    async def _keys(self, query: Select[str]) -> list[str]:
        return [row.key for row in await self._db.rows(query)]
