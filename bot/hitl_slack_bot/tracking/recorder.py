"""Stores a change to a request, with its audit records and notes, all or nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import structlog

from hitl_slack_bot.core import drafts, notes, outcome, reminders, runs, sign_off, wording
from hitl_slack_bot.core.audit import Result, audit_record
from hitl_slack_bot.core.bypass import bypass
from hitl_slack_bot.core.errors import Outage
from hitl_slack_bot.core.events import (
    Answered,
    Bypassed,
    ClickSettled,
    Ended,
    Event,
    PartOpened,
    Placed,
    Reminded,
    Revised,
    RunEnded,
    TaskFailed,
    VotesTakenBack,
    outcome_events,
)
from hitl_slack_bot.core.message import Message, Note, Urgency
from hitl_slack_bot.core.question import Answer, fingerprint
from hitl_slack_bot.core.request import Request, Vote, Who
from hitl_slack_bot.core.routes import route_label
from hitl_slack_bot.core.snapshot import UNKNOWN_RESPONDER
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.runtime.timing import Clock
from hitl_slack_bot.runtime.transactions import Transaction, Transactions
from hitl_slack_bot.slack.card import Card
from hitl_slack_bot.sources.source import Source
from hitl_slack_bot.store.store import Store
from hitl_slack_bot.tracking.auditor import Auditor

log = structlog.get_logger()

# Slack shows a private message only to someone who is looking, so later news goes by direct message.
_STILL_LOOKING = 60


@dataclass
class Recorder:
    """Callers hold the request's lock."""

    store: Store
    auditor: Auditor
    transactions: Transactions
    source: Source
    cards: Cards
    access: Access
    metrics: Metrics
    now: Clock
    subscribers: list[Callable[[Request], None]] = field(default_factory=list)
    """Told of each request that has been recorded."""

    def __post_init__(self) -> None:
        self._began = self.now()

    def wake_at(self, request: Request) -> float | None:
        """When a request next needs attention: for a reminder, or a look at what became of its task."""
        if request.outcome:
            return None if runs.task_is_stalled(request, self.now()) else outcome.next_look(request.outcome, self.now())
        coming = reminders.schedule(request, self.cards.of(request).rules.route)
        return coming[0][0] if coming else None

    async def save(self, request: Request, wake_at: float | None = None) -> None:
        """For a change that no message shows."""
        async with self.transactions.connect() as connection:
            await self.store.requests.save(connection, request, wake_at or self.wake_at(request))

    async def record(
        self,
        old: Request | None,
        new: Request,
        *events: Event,
        urgency: Urgency = Urgency.CLOSING,
        redraw: bool = False,
    ) -> None:
        was, card = old.outcome if old else None, self.cards.of(new)
        if old is None:
            new = new.but(home=card.links.home)
        if revised := [Revised(old)] if old and old.draft_number != new.draft_number else []:
            was = None
        elif old and old.votes and new.awaits_draft:
            voters = frozenset(vote.user for vote in old.votes)
            events += (VotesTakenBack(voters, notes.DRAFT_SENT_BACK),)
        # Between an agent's drafts, a card in the wrong channel is left for the next draft's review to move.
        is_hidden = any(layer.link_only for layer in card.rules.layers) if new.awaits_draft else card.rules.link_only
        if new.outcome and is_hidden and not (new.terms.hidden_by or card.rules.is_removed):
            # No review comes after the end, and a correction must not show more than the closed card did.
            new = new.but(terms=new.terms.but(hidden_by="rule"))
        new = sign_off.with_open_parts(new, card.rules)
        events = (*revised, *outcome_events(was, new), *events, *await self._opened_parts(old, new))
        # Judged once, by the rules of the moment when the ending is first seen.
        is_news = (
            not (was and was.answer)
            or bool(old and old.awaits_draft)
            or any(isinstance(event, Answered) for event in events)
        )
        if is_news and new.outcome != was and not new.bypass and (text := bypass(new, card.rules)):
            new = new.but(bypass=text)
            events += (Bypassed(text, await self._approvers(old or new)),)
        starters = await self.starters(card) if any(isinstance(event, Ended) for event in events) else frozenset()
        is_placed = any(isinstance(event, Placed) for event in events)
        async with self.transactions.begin() as transaction:
            if is_placed and new.group:
                await self.store.messages.retire(transaction.connection, new.group)
            await self.store.requests.save(transaction.connection, new, self.wake_at(new))
            if old and (is_placed or old.thread != new.thread):
                await transaction.redraw(old, Urgency.CLOSING)
            if not is_placed and old and old.target != new.target:
                await self.store.messages.retarget(transaction.connection, new.thread, new.target)
            if not is_placed and (redraw or new != old):
                await transaction.redraw(new, urgency)
            if old and (new.terms.hidden_by or old.thread != new.thread):
                for note_id in drafts.note_ids(old):
                    await transaction.touch(note_id, old.target, Urgency.CLOSING)
            for event in events:
                await _Writer(self.store, self.auditor, transaction, card, urgency, starters, self._began).write(event)
        self.source.note(new)
        for subscriber in self.subscribers:
            subscriber(new)
        if new.outcome and not was:
            log.info("request ended", outcome=new.status)
            if new.outcome.kind == "answered":
                waited = max(new.outcome.at - new.seen_at, 0)
                self.metrics.decision.labels(card.airflow, route_label(card.rules.route)).observe(waited)

    async def record_unknown(self, settled: ClickSettled) -> None:
        """For a click on a request that the store does not hold."""
        async with self.transactions.begin() as transaction:
            await _settle(self.store, self.auditor, transaction, None, settled)

    async def _opened_parts(self, old: Request | None, new: Request) -> list[PartOpened]:
        opened = tuple(name for name in new.open_parts if not (old and name in old.open_parts))
        return [PartOpened(opened, await self.access.expected(new))] if opened else []

    async def _approvers(self, request: Request) -> frozenset[str]:
        """Everyone whose say was asked for: those who have voted, and those of every part."""
        return await self.access.everyone_named(request.terms) | {vote.user for vote in request.votes}

    async def starters(self, card: Card) -> frozenset[str]:
        """The Slack accounts of whoever started the run, if the route wants them told."""
        if not (card.rules.route and card.rules.route.notify_starter):
            return frozenset()
        try:
            return await self.access.starter(card.request.terms)
        except Outage as error:
            # Closing the card matters more than telling the starter.
            log.warning("whoever started the run cannot be told", error=str(error))
            return frozenset()


@dataclass
class _Writer:
    store: Store
    auditor: Auditor
    transaction: Transaction
    card: Card
    urgency: Urgency
    starters: frozenset[str]
    leading_since: float

    async def write(self, event: Event) -> None:
        transaction, request = self.transaction, self.card.request
        match event:
            case Placed():
                await self._place(event)
            case ClickSettled():
                await _settle(self.store, self.auditor, transaction, self.card, event)
            case VotesTakenBack(users, why):
                for user in sorted(users):
                    await self._audit("withdrew", transaction.now, None, slack_user=user, reason=why.text)
                    # One message for all of a mapped task's votes, which can go by the thousand.
                    occasion = f"{request.thread}:{why.text}:{transaction.now // 600}"
                    occasion += f":{request.draft_number}" if request.draft_number else ""
                    await transaction.message(user, occasion, self.card.concerning(why))
            case Reminded(note, occasion, until):
                await transaction.reply(request, occasion, note, Urgency.BACKLOG, until)
            case PartOpened(names, people):
                note = notes.mention(tuple(sorted(people))).but(
                    text=f"The sign-off now waits for {wording.quoted(names)}."
                )
                await transaction.reply(request, f"opened:{names}:{note.people}", note)
            case Revised(earlier):
                await self._quote("revision", drafts.revision_note(earlier, request))
            case Bypassed():
                await self._bypassed(event)
            case RunEnded():
                await self._run_ended(event)
            case Answered():
                await self._answered(event)
            case TaskFailed(ended, correction):
                by = ended.slack_users
                await self._audit("task_failed", transaction.now, ended.answer, slack_user=by[-1], reason=correction)
                # In the thread, because editing the card notifies nobody.
                note = self.card.concerning(Note(text=correction, people=by))
                await self._tell_of_ending(f"corrected:{by}", note)
            case Ended(is_first) if self.starters and (note_or_none := await self._for_starter(is_first)):
                for user in self.starters:
                    await transaction.message(user, f"{request.thread}:{note_or_none.text}", note_or_none)

    async def _place(self, placed: Placed) -> None:
        transaction, request, urgency = self.transaction, self.card.request, self.urgency
        head = Message(id=request.thread, kind="group" if request.group else "card", target=request.target)
        await transaction.add(head, urgency, placed.offer)
        if request.group:
            urgency = Urgency.BACKLOG
            if request.card:
                await transaction.add(head.but(id=request.card, kind="card", parent=head.id), urgency)
        await transaction.redraw(request, urgency)
        # In the thread, because a mention that an edit adds to a card notifies nobody.
        if people := placed.mention:
            urgency = Urgency.BACKLOG if request.moves else urgency
            await transaction.reply(request, f"mention:{people}", notes.mention(people), urgency)

    async def _answered(self, answered: Answered) -> None:
        request, ended, sent = self.card.request, answered.outcome, self.card.request.sent
        if ended.slack_users:
            who = (sent and sent.who) or Who(slack_user=ended.slack_users[-1])
            for vote in ended.votes:
                if vote.user != who.slack_user and (vote.part, vote.deputy) != vote.audited_as:
                    moved = _about(vote.who or Who(slack_user=vote.user), ended.votes)
                    await self._audit("reassigned", ended.at, ended.answer, **moved)
            await self._audit("answered", ended.at, ended.answer, batch=sent and sent.batch, **_about(who, ended.votes))
            if sent and sent.given_up:
                note = self.card.concerning(notes.confirmed_late(request, hidden=self.card.rules.link_only))
                await self.transaction.message(ended.slack_users[-1], f"{request.key}:confirmed", note)
        elif ended.by:
            name = None if ended.by == UNKNOWN_RESPONDER else ended.by.name
            feedback = None if self.card.rules.link_only else ended.feedback
            await self._audit("answered", ended.at, ended.answer, via="airflow", airflow_user=name, reason=feedback)
        else:
            await self._audit("answered", ended.at, ended.answer, via="timeout")
        if ended.answer and request.question.is_sent_back_by(ended.answer.options):
            await self._quote("feedback", drafts.feedback_note(request))
        if answered.replaces:
            await self.transaction.reply(request, f"{request.key}:replaced", notes.replaced(answered.replaces))

    async def _quote(self, about: Literal["feedback", "revision"], note: Note) -> None:
        request = self.card.request
        note = note.but(quote=None) if self.card.rules.link_only or request.terms.obstacle else note
        if request.group:
            note = note.but(subject=f"{request.path.task_id} [{request.path.map_index}]")
        note_id = drafts.note_id(request, request.draft_number or 0, about)
        message = Message(id=note_id, kind="note", target=request.target, parent=request.thread, note=note)
        await self.transaction.add(message, Urgency.FRESH)

    async def _bypassed(self, bypassed: Bypassed) -> None:
        ended = self.card.request.outcome
        assert ended
        name = ended.by.name if ended.by and ended.by != UNKNOWN_RESPONDER else None
        via = {"via": "timeout" if ended.kind == "defaulted" else "airflow", "airflow_user": name}
        await self._audit("bypassed", ended.at, ended.answer, reason=bypassed.text, **via)
        note = Note(text=bypassed.text, people=tuple(sorted(bypassed.people))[: notes.MOST_MENTIONED])
        await self._tell_of_ending(f"bypassed:{note.text}", self.card.concerning(note))

    async def _tell_of_ending(self, occasion: str, note: Note) -> None:
        request = self.card.request
        message_id = await self.transaction.reply(request, occasion, note, Urgency.CLOSING)
        if request.outcome and request.outcome.at < self.leading_since:
            await self._search_first(message_id, request.outcome.at)

    async def _search_first(self, message_id: str, since: float) -> None:
        """The store may be a backup from before this was posted, so Slack is searched as after a lost reply."""
        await self.store.messages.change(self.transaction.connection, message_id, posting_since=since)

    async def _run_ended(self, ended: RunEnded) -> None:
        request, transaction, link = self.card.request, self.transaction, self.card.result_link
        assert request.run
        news, sent = runs.run_news(request, hidden=self.card.rules.link_only), []
        if people := tuple(sorted(ended.approvers))[: notes.MOST_MENTIONED]:
            note = Note(text=f"The run {news}, after the answer of", people=people, link=link)
            sent.append(await transaction.reply(request, "run failed", note, Urgency.SPARE))
        for user in ended.starters:
            # Once for the run, however many requests it had.
            occasion = f"{request.terms.deployment}:{request.path.dag_id}:{request.path.run_id}:{request.run.state}"
            note = Note(text=self.card.named(f"Your {runs.run_name(request)} {news}."), link=link)
            sent.append(await transaction.message(user, occasion, note, Urgency.SPARE))
        if since := ended.maybe_told_since:
            for message_id in sent:
                await self._search_first(message_id, since)

    async def _for_starter(self, is_first: bool) -> Note | None:
        request, requests, connection = self.card.request, self.store.requests, self.transaction.connection
        if not request.group:
            return self.card.concerning(notes.for_starter(request, hidden=self.card.rules.link_only))
        # The leader's transactions run one at a time, so exactly one index finds that it was the last.
        if not is_first or await requests.any_open(request.group, connection):
            return None
        if (tally := await requests.tally(request.group, connection)).counts.get("revising"):
            return None
        note = notes.for_starter_of_many(request, tally, self.card.run_link)
        return note.but(text=self.card.named(note.text))

    async def _audit(self, result: Result, at: float, answer: Answer | None, **more: Any) -> None:
        record = audit_record(self.card.request, result, at, answer, **more)
        await self.auditor.add(self.transaction.connection, self.card, record)


def _about(who: Who, votes: Sequence[Vote]) -> dict[str, Any]:
    """An audit record's fields for a person, with those of their own vote."""
    own = next((vote for vote in votes if vote.user == who.slack_user), None)
    return who.model_dump() | (own.model_dump(include={"reason", "part", "deputy"}) if own else {})


async def _settle(
    store: Store, auditor: Auditor, transaction: Transaction, card: Card | None, settled: ClickSettled
) -> None:
    click, note, place = settled.click, settled.note, settled.click.place
    await store.clicks.remove(transaction.connection, click)
    # An answer is audited when Airflow shows it, which may be before or after its click is settled.
    if settled.result != "answered":
        reason = note.text if note and settled.result not in ("voted", "withdrew") else None
        counted = sign_off.with_parts(card.rules, card.request.votes) if card and settled.result == "voted" else ()
        more = {"reason": reason, "batch": click.batch} | _about(settled.who or Who(slack_user=click.user), counted)
        record = audit_record(card.request if card else None, settled.result, transaction.now, settled.answer, **more)
        await auditor.add(transaction.connection, card, record, click.key)
    if note is None or click.batch:
        return
    note, occasion = card.concerning(note) if card else note, f"{click.key}:{click.id}"
    if place.channel is None:
        await transaction.message(click.user, occasion, note, Urgency.DECISION)
        return
    private = Message(id=fingerprint(click.user, occasion), kind="private", target=place.channel, note=note)
    where = {"user": click.user, "thread_ts": place.thread_ts, "until": click.at + _STILL_LOOKING}
    await transaction.add(private.but(**where), Urgency.DECISION)
