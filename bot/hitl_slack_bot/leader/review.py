"""Keeps open requests in line with what can change under them: routes, tags, groups and accounts."""

import asyncio

from hitl_slack_bot.core import placement, votes
from hitl_slack_bot.core.click import Click, Place, audit_record
from hitl_slack_bot.core.message import Note, Urgency
from hitl_slack_bot.core.policy import rules_for
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.request import Request, Terms
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.leader.inherited import Inherited
from hitl_slack_bot.leader.term import Term, wake_at
from hitl_slack_bot.service import notes
from hitl_slack_bot.service.work import Lanes, about
from hitl_slack_bot.store.messages import Owed

REVIEWED = "reviewed"
"""The fact that names the settings with which every open card was last drawn."""

_LOOKED_UP_SINGLY = 10


def settings_fingerprint(routing: Routing, airflow_url: str, public_url: str | None) -> str:
    return fingerprint(routing, airflow_url, public_url, "tagged cards")


class Review:
    def __init__(self, term: Term, inherited: Inherited) -> None:
        self._term = term
        self._bot = term.bot
        self._inherited = inherited
        self._lanes = Lanes(term.workers, "review", self._review)
        self._unrecorded: str | None = None

    async def start(self, with_votes: list[str]) -> None:
        bot = self._bot
        settings = settings_fingerprint(bot.routing, bot.airflow_url, bot.public_url)
        if (await bot.store.facts()).get(REVIEWED) != settings:
            await bot.store.remember(REVIEWED, "")
            self._unrecorded = settings
            for key in await bot.store.requests.open():
                self.queue(key)
        for key in with_votes:
            self._lanes.put("votes", key)
        self._term.workers.every(bot.timing.review, "review round", self._round)

    def queue(self, key: str) -> None:
        self._lanes.put("", key)

    async def _round(self) -> None:
        """Requests share their terms, so each set is judged once, and only those whose verdict changed are read."""
        bot = self._bot
        if self._unrecorded and not self._lanes:
            await bot.store.remember(REVIEWED, self._unrecorded)
            self._unrecorded = None
        stored = {pair: Terms.model_validate_json(pair[0]) for pair in await bot.store.requests.open_terms()}
        tags = await self._tags({terms.dag_id for terms in stored.values()})
        changed = {pair for pair, terms in stored.items() if set(tags.get(terms.dag_id, terms.tags)) != set(terms.tags)}
        await self._queue_all(changed)
        await self._queue_all(
            {
                pair
                for pair, terms in stored.items()
                if bool(await bot.access.link_only_reason(terms)) != (pair[1] == "link_only")
            }
        )

    async def _queue_all(self, pairs: set[tuple[str, str]]) -> None:
        for key in await self._bot.store.requests.with_terms(pairs) if pairs else ():
            self.queue(key)

    async def _tags(self, dags: set[str]) -> dict[str, tuple[str, ...]]:
        if not self._bot.routing.uses_tags:
            return {}
        if len(dags) > _LOOKED_UP_SINGLY:
            return await self._bot.airflow.dags()
        found = await asyncio.gather(*map(self._bot.airflow.tags, dags), return_exceptions=True)
        # A DAG that was just deleted must not keep the others from their review.
        return {dag: tags for dag, tags in zip(dags, found, strict=True) if isinstance(tags, tuple)}

    async def _review(self, key: str, _: object) -> None:
        async with self._term.request_lock(key):
            request = await self._bot.store.requests.get(key)
            if request is None or request.outcome:
                self._inherited.checked(key)
                return
            about(request.attempt.path)
            try:
                request = await self.apply(request)
            finally:
                # Drawn again and compared, even with Airflow down: a stricter route must hide the body all the same.
                self._term.on_owed(Owed(request.card or request.thread, request.target, Urgency.BACKLOG))
            await self._recount(request)

    async def before_answer(self, request: Request) -> Request:
        """The part of a review that an answer cannot wait for. The caller holds the request's lock."""
        request = await self._checked_votes(request)
        current = await self._bot.with_current_tags(request)
        rules = rules_for(current.terms, self._bot.routing)
        is_outdated = set(current.terms.tags) != set(request.terms.tags) or placement.is_misplaced(current, rules)
        return await self.apply(request) if is_outdated else request

    async def apply(self, request: Request) -> Request:
        bot = self._bot
        request = await self._checked_votes(request)
        new = await bot.with_current_tags(request)
        wanted = placement.wanted_target(new, rules_for(new.terms, bot.routing)) or new.target
        new = placement.follow_route(new, bot.routing, same_channel=await bot.channels.are_same(wanted, new.target))
        new = new.but(link_only=await bot.access.link_only_reason(new.terms))
        if new.moves != request.moves:
            await self._move(request, new)
        elif new != request or wake_at(bot, new) != await bot.store.requests.wake_at(new.key):
            async with self._term.change() as change:
                await change.save(new)
                if new.target != request.target:
                    await bot.store.messages.retarget(change.connection, new.thread, new.target)
                await change.redraw(new, Urgency.FRESH)
        if not new.link_only and (lapsed := await bot.access.unlisted(new.terms, [v.user for v in new.votes])):
            return await self.take_back(new, lapsed, notes.VOTER_LAPSED)
        return new

    async def _move(self, old: Request, new: Request) -> None:
        people = tuple(sorted(await self._bot.access.expected(new.terms)))
        async with self._term.change() as change:
            await change.place(new, Urgency.FRESH)
            await change.redraw(old, Urgency.CLOSING)
            if people:
                await change.reply(new, f"mention:{people}", notes.mention(people), Urgency.BACKLOG)

    async def _checked_votes(self, request: Request) -> Request:
        if request.votes and await self._inherited.doubts_votes(request.key):
            request = await self.take_back(request, {vote.user for vote in request.votes}, notes.VOTE_NOT_SHOWN)
        self._inherited.checked(request.key)
        return request

    async def take_back(self, request: Request, users: set[str], why: Note) -> Request:
        remaining, now = votes.without(request, users), self._bot.now()
        async with self._term.change() as change:
            await change.save(remaining)
            await change.redraw(remaining, Urgency.CLOSING)
            for user in sorted(users):
                await change.audit(audit_record(request, "withdrew", now, reason=why.text, slack_user=user))
                # One message for a mapped task's votes, which can go by the thousand.
                occasion = f"{request.thread}:{why.text}:{now // 600}"
                await change.message(user, occasion, notes.concerning(why, self._bot.card(request)))
        return remaining

    async def _recount(self, request: Request) -> None:
        """Votes that were too few can be enough once `approvals` is lowered, and nobody has a reason to click again."""
        clicks = self._bot.store.clicks
        needed = rules_for(request.terms, self._bot.routing).approvals
        if len(request.votes) >= needed and not request.link_only and not await clicks.first(request.key):
            now, user = self._bot.now(), request.votes[-1].user
            meaning = {"intent": "recount", "proposal_id": request.proposal_id}
            await clicks.add([Click(id=fingerprint(now), key=request.key, user=user, at=now, place=Place(), **meaning)])
            self._bot.clicked.set()
