"""Wires one replica together. Nothing else knows more than its own collaborators."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.delivery.drawing import Painter
from hitl_slack_bot.delivery.outbox import Outbox
from hitl_slack_bot.delivery.ownership import Ownership
from hitl_slack_bot.delivery.planning import Planner
from hitl_slack_bot.delivery.recovery import Recovery
from hitl_slack_bot.delivery.undeliverable import Undeliverable
from hitl_slack_bot.features.answering.answerer import Answerer
from hitl_slack_bot.features.answering.queue import AnswerQueue
from hitl_slack_bot.features.answering.receiver import ClickReceiver
from hitl_slack_bot.features.bulk import BulkOffers, BulkReports
from hitl_slack_bot.features.follow_up import FollowUp
from hitl_slack_bot.features.guard import PUBLISH_EVERY, publish_routes
from hitl_slack_bot.features.inbox import Inbox
from hitl_slack_bot.features.intake import Intake
from hitl_slack_bot.features.patrol import Patrol
from hitl_slack_bot.features.reload import POLL_EVERY, Reload, after_reload
from hitl_slack_bot.features.reminders import Reminders
from hitl_slack_bot.features.restore import Restore
from hitl_slack_bot.features.review import Review, settings_fingerprint
from hitl_slack_bot.features.runs.follower import RunFollower
from hitl_slack_bot.listeners.bolt import bolt_app
from hitl_slack_bot.listeners.bulk import Bulk
from hitl_slack_bot.listeners.buttons import Buttons
from hitl_slack_bot.listeners.forms import Forms
from hitl_slack_bot.listeners.reading import Reading
from hitl_slack_bot.listeners.responder import Responder
from hitl_slack_bot.lookups.access import Access
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.lookups.channels import Channels
from hitl_slack_bot.lookups.visibility import Visibility
from hitl_slack_bot.runtime.election import Election
from hitl_slack_bot.runtime.leadership import Leadership
from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.runtime.timing import Clock, Timing
from hitl_slack_bot.runtime.transactions import Transactions
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.slack.api import SlackApi
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.slack.history import History
from hitl_slack_bot.sources.airflow import AirflowClient
from hitl_slack_bot.sources.deployment import Deployment
from hitl_slack_bot.sources.dispatch import Dispatcher
from hitl_slack_bot.sources.hitl.runs import HitlRuns
from hitl_slack_bot.sources.removed import RemovedSource
from hitl_slack_bot.store.store import Store
from hitl_slack_bot.tracking.auditor import Auditor
from hitl_slack_bot.tracking.backup_check import BackupCheck
from hitl_slack_bot.tracking.recorder import Recorder
from hitl_slack_bot.tracking.tracker import Tracker

_LOG_HEAD_EVERY = 5
_PRUNE_EVERY = 3_600
_LISTENERS_FINISH = 1


@dataclass
class App:
    store: Store
    deployments: Mapping[str, Deployment]
    """By name, and under "" the one at AIRFLOW_HOST."""
    slack: SlackApi
    directory: Directory
    routing: Routing
    signing_secret: Callable[[], str] | None = None
    timing: Timing = field(default_factory=Timing)
    now: Clock = time.time
    poll_routes: Callable[[], Routing | None] = lambda: None

    def __post_init__(self) -> None:
        """What every replica does: take clicks, and open forms and lists."""
        store, routing, now = self.store, self.routing, self.now
        self.metrics = Metrics()
        self._workers = Workers(self.metrics)
        self._clicked = asyncio.Event()
        sources = self._sources = {
            name: each.source(routing.of(name), self.timing, self.metrics, now)
            for name, each in self.deployments.items()
        }
        self._source = Dispatcher([*sources.values()], lambda attempt: sources.get(attempt.deployment, RemovedSource()))
        clients = {name: each.client for name, each in self.deployments.items()}
        access = self._access = Access(self.directory, clients, self._source, routing)
        cards = self._cards = Cards(routing, self._source)
        visibility = self._visibility = Visibility(self.directory, store.messages)
        inbox = self._inbox = Inbox(store, self.slack, self.directory, access, visibility, cards, self._workers, now)
        auditor = self._auditor = Auditor(store, routing, self.deployments[""].url, self.slack.client.base_url)
        receiver = ClickReceiver(store, auditor, access, cards, self.metrics, self._clicked, inbox.redraw, now)
        responder = Responder(self.slack, self.directory, self._workers)
        self.bolt = bolt_app(
            self.directory.me,
            self.signing_secret,
            Buttons(receiver, responder),
            Forms(store.requests, receiver, visibility, cards, responder),
            Reading(store.requests, store.archive, inbox, access, visibility, cards, responder),
            Bulk(BulkOffers(store, cards, receiver.early_refusal, now), receiver, responder),
        )
        self.election = Election(store.lease, self.timing.lease, self.metrics, self._lead)

    def start(self) -> None:
        self._workers.every(POLL_EVERY, "reload", Reload(self.routing, self.poll_routes, self.metrics).check)
        self.election.start()

    async def stop(self) -> None:
        await self.election.stop()
        await self._workers.stop(_LISTENERS_FINISH)

    async def _lead(self, leadership: Leadership) -> None:
        """What only the leader does. All of it is made anew for each leadership."""
        store, routing, timing, now, workers = self.store, self.routing, self.timing, self.now, leadership.workers
        source, access, cards = self._source, self._access, self._cards
        sending: dict[str, str] = {}

        transactions = Transactions(store, leadership.holder, now)
        channels = Channels(self.directory, store, transactions)
        history = History(self.slack, self.directory.me.bot_id)
        backup_check = BackupCheck(store, history, access, routing, now())
        recorder = Recorder(store, self._auditor, transactions, source, cards, access, self.metrics, now)
        tracker = Tracker(store.requests, source, recorder, backup_check, access)

        intakes = {
            name: Intake(
                name, store.requests, each, tracker, recorder, access, routing, workers.of(routing.of(name).name), now
            )
            for name, each in self._sources.items()
        }
        review = Review(
            store,
            transactions,
            self._visibility,
            tracker,
            recorder,
            backup_check,
            access,
            channels,
            routing,
            workers,
            now,
        )
        tracker.on_new_draft.append(review.queue)
        restore = Restore(store.messages, transactions, source, tracker, recorder, channels, workers, review.queue)
        answerer = Answerer(
            store.clicks,
            source,
            tracker,
            recorder,
            access,
            cards,
            self._visibility,
            leadership,
            backup_check,
            review.before_answer,
            self._inbox.redraw,
            sending,
            timing,
            now,
        )

        ownership = Ownership(store, transactions, source, self.deployments[""].url)
        recovery = Recovery(
            store, transactions, self.directory, history, ownership, workers, now, len(self.deployments) > 1
        )
        painter = Painter(store.requests, cards, ownership, sending, now)
        planner = Planner(
            store.messages,
            transactions,
            painter,
            channels,
            recovery,
            backup_check,
            restore.queue,
            lambda name: name in intakes and intakes[name].has_seen_all(),
        )
        undeliverable = Undeliverable(store.requests, transactions, access, cards)
        outbox = Outbox(
            store.messages, transactions, leadership, self.slack, history, painter, planner, undeliverable, routing, now
        )

        def settings() -> str:
            return settings_fingerprint(routing, [(each.url, each.public_url) for each in self.deployments.values()])

        async def prune() -> None:
            audit_before = timing.keep_audit and now() - timing.keep_audit
            await store.prune(now() - timing.keep_requests, audit_before, transactions.connect)

        async def serve(name: str, client: AirflowClient) -> None:
            """In loops of its own, so that a deployment that is down or slow delays no other."""
            intake, publish = intakes[name], partial(publish_routes, client)
            own = intake.workers
            own.every(PUBLISH_EVERY, "guard", publish)
            RunFollower(name, HitlRuns(client), store, transactions, tracker, recorder, access, own, now).start(
                timing.runs
            )
            unrouted = self.metrics.unrouted.labels(own.airflow)
            unrouted.set_function(lambda: intake.count_unrouted() if leadership.is_valid() else 0)
            await intake.start()
            own.every(timing.review, "review round", partial(review.round, name))
            own.every(timing.review, "unrouted", intake.retry_unrouted)
            own.every(timing.due, "newly routed", after_reload(routing, intake.retry_unrouted))
            own.every(timing.due, "new guard", after_reload(routing, publish))

        await recovery.load()
        with_votes = await backup_check.load()
        for name, deployment in self.deployments.items():
            await serve(name, deployment.client)
        await outbox.start(timing.sweep)
        await AnswerQueue(store, transactions, answerer, workers, sending, timing).start(self._clicked)
        await review.start(settings(), with_votes)
        workers.every(timing.due, "new rules", after_reload(routing, lambda: review.follow_reload(settings())))
        workers.every(
            timing.due,
            "reminders",
            Reminders(store, tracker, recorder, access, cards, workers, review.queue, now).collect,
        )
        workers.every(timing.due, "follow-up", FollowUp(store.requests, tracker, workers, now).collect)
        workers.every(timing.due, "bulk reports", BulkReports(store, transactions).send)
        workers.every(
            timing.patrol, "patrol", Patrol(store, transactions, history, tracker, recorder, review.queue).step
        )
        workers.every(_LOG_HEAD_EVERY, "audit head", self._auditor.log_head)
        workers.every(_PRUNE_EVERY, "prune", prune)
        recovery.start()
