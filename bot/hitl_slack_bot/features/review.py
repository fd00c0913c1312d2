"""Keeps open requests in line with what can change under them: routes, tags, groups and accounts."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from uuid import uuid4

from hitl_slack_bot.core import notes, placement, reminders, sign_off, votes
from hitl_slack_bot.core.click import Click, Place
from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.core.events import Placed, VotesTakenBack
from hitl_slack_bot.core.message import Note, Urgency
from hitl_slack_bot.core.placement import Move
from hitl_slack_bot.core.policy import closed_by_rules
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.request import Request, Terms
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.core.snapshot import deployment_of
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.lookups.channels import Channels
from hitl_slack_bot.lookups.visibility import Visibility
from hitl_slack_bot.runtime.queues import Lanes
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.store.messages import QueuedMessage
from hitl_slack_bot.store.store import Store
from hitl_slack_bot.tracking.backup_check import BackupCheck
from hitl_slack_bot.tracking.recorder import Recorder
from hitl_slack_bot.tracking.tracker import Tracker

REVIEWED = "reviewed"
"""The fact that names the settings with which every open card was last drawn."""


def settings_fingerprint(routing: Routing, addresses: list[tuple[str, str | None]]) -> str:
    """`addresses` are each deployment's own and public ones."""
    return fingerprint(routing, addresses)


def _people(routing: Routing) -> list[Mapping[str, str]]:
    return [people for each in (routing, *routing.others.values()) for people in (each.people, each.own_people)]


@dataclass
class Review:
    store: Store
    transactions: Transactions
    visibility: Visibility
    tracker: Tracker
    recorder: Recorder
    backup_check: BackupCheck
    access: Access
    channels: Channels
    routing: Routing
    workers: Workers
    now: Clock

    def __post_init__(self) -> None:
        self._lanes = Lanes(self.workers, "review", self._review)
        self._unrecorded_settings: str | None = None
        self._reviewed_routing = deepcopy(self.routing)

    async def start(self, settings: str, with_votes: list[str]) -> None:
        if (await self.store.facts()).get(REVIEWED) != settings:
            await self.transactions.remember(REVIEWED, "")
            self._unrecorded_settings = settings
            for key in await self.store.requests.open():
                self.queue(key)
            for request in await self.store.requests.get_all(await self.store.requests.awaiting_drafts()):
                self._redraw(request)
        for key in with_votes:
            self._lanes.put((deployment_of(key), "votes"), key)

    async def follow_reload(self, settings: str) -> None:
        """Reviews only the requests whose rules a reload has changed."""
        before, now = self._reviewed_routing, deepcopy(self.routing)
        stored = {pair: Terms.model_validate_json(pair[0]) for pair in await self.store.requests.open_terms()}
        await self.transactions.remember(REVIEWED, "")
        # Tags are kept up to date only while some route looks at them.
        all_changed = _people(before) != _people(now) or now.uses_tags > before.uses_tags
        await self._queue_all(
            {p for p, t in stored.items() if all_changed or rules_for(t, before) != rules_for(t, now)}
        )
        self._reviewed_routing, self._unrecorded_settings = now, settings

    def queue(self, key: str) -> None:
        self._lanes.put(deployment_of(key), key)

    async def before_answer(self, request: Request) -> Request:
        """The part of a review that an answer cannot wait for. The caller holds the request's lock."""
        request = await self._check_votes(request)
        current = await self.access.with_earlier_approvers(await self.access.with_current_tags(request))
        is_misplaced = placement.is_misplaced(current, rules_for(current.terms, self.routing))
        return await self._apply(request) if is_misplaced or current != request else request

    async def round(self, deployment: str) -> None:
        """Requests share their terms, so each set is judged once, and only those whose verdict changed are read."""
        if self._unrecorded_settings and not self._lanes:
            await self.transactions.remember(REVIEWED, self._unrecorded_settings)
            self._unrecorded_settings = None
        stored = {pair: Terms.model_validate_json(pair[0]) for pair in await self.store.requests.open_terms(deployment)}
        tags = await self.access.tags_of(deployment, {terms.dag_id for terms in stored.values()})
        await self._queue_all({pair for pair, t in stored.items() if set(tags.get(t.dag_id, t.tags)) != set(t.tags)})
        has_buttons = {pair: not await self.access.why_no_buttons(terms) for pair, terms in stored.items()}
        await self._queue_all({pair for pair in stored if has_buttons[pair] != (pair[1] == "waiting")})
        await self._queue_all(
            {pair for pair, terms in stored.items() if terms.hidden_by == "no_route" or terms.earlier_approvers is None}
        )

    async def _queue_all(self, pairs: set[tuple[str, str]]) -> None:
        for key in await self.store.requests.with_terms(pairs) if pairs else ():
            self.queue(key)

    async def _review(self, key: str, _: object) -> None:
        async with self.tracker.locked(key) as request:
            if request is None or request.outcome:
                self.backup_check.checked(key)
                return
            request = await self._apply(await self._check_votes(request))
            self._redraw(request)
            if not request.outcome:
                await self._recount(request)

    def _redraw(self, request: Request) -> None:
        """Drawn again and compared, since the card also depends on settings that the request does not hold."""
        self.transactions.queue(QueuedMessage(request.card or request.thread, request.target, Urgency.BACKLOG))

    async def _apply(self, request: Request) -> Request:
        try:
            new, lapsed = await self._reviewed(request), set[str]()
            if new.votes and not (new.why_no_buttons or new.outcome):
                new, lapsed = await self.access.with_current_voters(new)
            if not lapsed:
                new = sign_off.with_open_parts(new, rules_for(new.terms, self.routing))
            people = await self._to_tell(new) if new.moves != request.moves else None
        except Outage:
            await self._hide_body_during_outage(request)
            raise
        if people is not None:
            await self.recorder.record(request, new, Placed(people), urgency=Urgency.FRESH)
        elif new != request or self.recorder.wake_at(new) != await self.store.requests.wake_at(new.key):
            await self.recorder.record(request, new, urgency=Urgency.FRESH)
        if new.moves != request.moves and not new.why_no_buttons:
            lapsed |= {vote.user for vote in new.votes if not await self.visibility.shows(new, vote.user, Place())}
        return await self._take_back(new, lapsed, notes.VOTER_LAPSED) if lapsed else new

    async def _to_tell(self, moved: Request) -> tuple[str, ...]:
        named = (*await self.access.route_mentions(moved.terms), *sorted(await self.access.expected(moved)))
        return tuple(dict.fromkeys(named))

    async def _reviewed(self, request: Request) -> Request:
        new = await self.access.with_current_tags(request)
        # The tags count only if they come from the Airflow that asked: another one may have a DAG of the same name.
        if set(new.terms.tags) != set(request.terms.tags) and (read := await self.tracker.read(request)).outcome:
            return read
        wanted = placement.wanted_target(new, rules_for(new.terms, self.routing)) or new.target
        new = placement.follow_route(new, self.routing, await self.channels.compare(new.target, wanted))
        escalated = reminders.has_escalated(new, rules_for(new.terms, self.routing).route, self.now())
        new = new.but(terms=new.terms.but(escalated=escalated))
        return await self.access.with_verdict(await self.access.with_earlier_approvers(new))

    async def _hide_body_during_outage(self, request: Request) -> None:
        """A stricter route must hide the body even while the lookups for a whole review fail."""
        rules = rules_for(request.terms, self.routing)
        if not request.terms.hidden_by and (rules.link_only or placement.is_misplaced(request, rules)):
            hidden = placement.follow_route(request, self.routing, Move.UNKNOWN)
            why = closed_by_rules(hidden.terms, rules_for(hidden.terms, self.routing))
            await self.recorder.record(request, hidden.but(why_no_buttons=why), urgency=Urgency.FRESH)

    async def _check_votes(self, request: Request) -> Request:
        if request.votes and await self.backup_check.votes_may_be_stale(request.key):
            request = await self._take_back(request, {vote.user for vote in request.votes}, notes.VOTE_NOT_SHOWN)
        self.backup_check.checked(request.key)
        return request

    async def _take_back(self, request: Request, users: set[str], why: Note) -> Request:
        remaining = votes.without(request, users)
        await self.recorder.record(request, remaining, VotesTakenBack(frozenset(users), why))
        return remaining

    async def _recount(self, request: Request) -> None:
        """Votes that were too few can be enough once the rules change, and nobody has a reason to click again."""
        clicks, rules = self.store.clicks, rules_for(request.terms, self.routing)
        if sign_off.is_met(rules, request.votes) and not request.why_no_buttons and not await clicks.first(request.key):
            click = Click(id=uuid4().hex, key=request.key, user=request.votes[-1].user, at=self.now(), place=Place())
            await clicks.add([click.but(intent="recount", proposal_id=request.proposal_id, draft=request.draft_number)])
