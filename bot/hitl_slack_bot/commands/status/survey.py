"""Sets Airflow's list of waiting requests beside what the bot has made of each."""

import asyncio
from dataclasses import dataclass, replace

from async_lru import alru_cache

from hitl_slack_bot.core.message import Origin
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.rules import rules_for
from hitl_slack_bot.core.snapshot import Snapshot, SourceKind, TaskPath
from hitl_slack_bot.core.waiting import cure_for_no_buttons, waits_for
from hitl_slack_bot.settings.variables import with_variables_of
from hitl_slack_bot.slack.api import SlackApi, SlackError
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.sources.hitl.runs import HitlRuns
from hitl_slack_bot.sources.hitl.source import HitlSource
from hitl_slack_bot.sources.review_chat.source import ReviewChatSource
from hitl_slack_bot.sources.source import Source, Unrouted
from hitl_slack_bot.store.store import Store

_PAGE = 100
_AT_ONCE = 4


@dataclass(frozen=True)
class Hindrance:
    kind: str
    why: str
    cure: str


@dataclass(frozen=True)
class Waiting:
    path: TaskPath
    since: float
    link: str
    subject: str | None = None
    """None for an unrouted request, whose text has not been checked for secrets."""
    deadline: float | None = None
    channel: str | None = None
    waits_for: tuple[str, ...] = ()
    votes: int = 0
    paused: bool = False
    problem: Hindrance | None = None
    airflow: str | None = None


_NOT_TAKEN_UP = Hindrance(
    "not_taken_up",
    "The bot has not taken it up yet.",
    "If this lasts, check that the bot runs, with these settings, and read its log.",
)
_QUEUED = Hindrance(
    "not_posted",
    "Its card is waiting to be posted.",
    "Slack takes about one post a second in a channel. If this lasts, check that the bot runs, and read its log.",
)


@dataclass
class Survey:
    source: HitlSource
    store: Store
    slack: SlackApi

    def __post_init__(self) -> None:
        self._chats = ReviewChatSource.beside(self.source)
        self._sources: dict[SourceKind, Source] = {"hitl": self.source, "review_chat": self._chats}
        self._at_once = asyncio.Semaphore(_AT_ONCE)
        self._not_posted = alru_cache(None)(self._why_not_posted)
        self._joined = alru_cache(self._joined_channels)

    async def waiting(self) -> list[Waiting]:
        """Oldest first."""
        found: dict[str, Waiting | None] = {}
        offset, total = 0, 1
        while offset < total:
            page = await self.source.client.waiting(limit=_PAGE, offset=offset)
            keys = [snapshot.attempt.key for snapshot in page.snapshots]
            found |= zip(keys, await asyncio.gather(*map(self._look_into, page.snapshots)), strict=True)
            offset, total = offset + (len(page.snapshots) or _PAGE), page.total
        for snapshot in await self._chats.under_review():
            found[snapshot.attempt.key] = await self._look_into(snapshot)
        paused = await self._paused_dags() if found else set()
        name = self.source.routing.name or None
        marked = (replace(each, paused=each.path.dag_id in paused, airflow=name) for each in found.values() if each)
        return sorted(marked, key=lambda each: each.since)

    async def _look_into(self, snapshot: Snapshot) -> Waiting | None:
        source, attempt = self._sources[snapshot.attempt.kind], snapshot.attempt
        async with self._at_once:
            if (request := await self.store.requests.get(attempt.key)) and not request.outcome:
                return self._row(request, await self._not_posted(request.thread) or self._no_buttons(request))
            arrival = await source.describe(snapshot, self.source.now())
        if not isinstance(arrival, Unrouted):
            return self._row(arrival.request, _NOT_TAKEN_UP) if arrival else None
        why = f"Neither a route nor a notifier gives it a channel. {arrival.notifier_problem or ''}".strip()
        problem = Hindrance("unrouted", why, "Add a route with a channel for it, or answer it in Airflow.")
        link = source.links(Origin(attempt=attempt, subject="")).request
        assignees = tuple(user.name for user in snapshot.assignees)
        return Waiting(attempt.path, attempt.created.timestamp(), link, waits_for=assignees, problem=problem)

    def _row(self, request: Request, problem: Hindrance | None) -> Waiting:
        return Waiting(
            request.path,
            request.waiting_since,
            self._sources[request.attempt.kind].links(request).request,
            subject=request.subject,
            deadline=request.deadline,
            channel=request.target,
            waits_for=waits_for(request, rules_for(request.terms, self.source.routing)),
            votes=len(request.votes),
            problem=problem,
        )

    def _no_buttons(self, request: Request) -> Hindrance | None:
        if not request.why_no_buttons:
            return None
        cure = cure_for_no_buttons(request, rules_for(request.terms, self.source.routing))
        return Hindrance("no_buttons", request.why_no_buttons, with_variables_of(request.attempt.deployment, cure))

    async def _why_not_posted(self, thread: str) -> Hindrance | None:
        head = await self.store.messages.get(thread)
        if head is None or head.ref:
            return None
        channel = head.message.target
        if channel.startswith("#") and (joined := await self._joined()) is not None and channel not in joined:
            cure = "Invite the bot to it, unarchive it, or change the route."
            return Hindrance("not_posted", f"The bot is not in {channel}.", cure)
        return _QUEUED

    async def _joined_channels(self) -> set[str | None] | None:
        """None when Slack cannot say."""
        try:
            directory = await Directory.of(self.slack)
            return {channel.name for channel in (await directory.channels_of(None)).values()}
        except SlackError:
            return None

    async def _paused_dags(self) -> set[str]:
        runs, paused, is_last = HitlRuns(self.source.client.airflow), list[str](), False
        while not is_last:
            page, is_last = await runs.paused_dags(len(paused))
            paused += page
        return set(paused)
