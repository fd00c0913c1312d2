"""The review chats of one Airflow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from hitl_slack.link import review_chat_link, run_page
from hitl_slack.protocol import PEOPLE_KEY
from hitl_slack.rules import Rules
from hitl_slack_bot.core import drafts, outcome
from hitl_slack_bot.core.message import Origin
from hitl_slack_bot.core.question import APPROVE, CHANGES, REJECT, AirflowUser, Draft, Question
from hitl_slack_bot.core.request import Links, Request, Sent, Terms, Who, group_of
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.core.snapshot import Attempt, Missing, Response, Snapshot, TaskPath
from hitl_slack_bot.runtime.timing import Clock, Timing
from hitl_slack_bot.runtime.workers import Workers
from hitl_slack_bot.sources.airflow import AirflowUnavailable
from hitl_slack_bot.sources.hitl.decisions import Decisions, deciders
from hitl_slack_bot.sources.hitl.source import HitlSource, links
from hitl_slack_bot.sources.review_chat.client import ChatClient
from hitl_slack_bot.sources.review_chat.rows import Chat, Task, hides_text, without_secrets
from hitl_slack_bot.sources.review_chat.watch import Watch
from hitl_slack_bot.sources.source import Arrival, Unrouted, Watcher

_SECRET_IN_PROMPT = "Its prompt may hold a secret that the bot cannot cut out, and secrets are kept out of Slack."


@dataclass
class ReviewChatSource:
    client: ChatClient
    decisions: Decisions
    routing: Routing
    url: str
    """Where browsers find Airflow."""
    timing: Timing
    now: Clock

    def __post_init__(self) -> None:
        self._airflow = self.client.airflow

    @classmethod
    def beside(cls, hitl: HitlSource) -> Self:
        """For the same Airflow."""
        client = ChatClient(hitl.client.airflow)
        return cls(client, hitl.decisions, hitl.routing, hitl.public_url or hitl.url, hitl.timing, hitl.now)

    async def under_review(self) -> list[Snapshot]:
        """Every running task that has a session, whether or not a draft waits."""
        client = self.client
        if not (await client.is_installed() and (since := await client.oldest_active_run())):
            return []
        tasks = [await client.task_behind(change) for change in await client.new_changes(since, ())]
        return [task.snapshot for task in tasks if task and task.state == "running"]

    def watch(self, workers: Workers, known: Mapping[str, datetime], watcher: Watcher) -> None:
        self._watch = Watch(self.client, self.routing, self.timing, watcher)
        self._watch.start(workers)

    def has_listed_all(self) -> bool:
        return self._watch.has_listed_all

    def note(self, request: Request) -> None:
        self._watch.note(request)

    async def describe(self, snapshot: Snapshot, seen_at: float) -> Arrival | Unrouted | None:
        attempt = snapshot.attempt
        seen = await self._look(attempt)
        if isinstance(seen, Missing) or (seen[0].session.status, seen[1].state) != ("waiting", "running"):
            return None
        if not (channel := await self._channel(attempt.path)):
            return Unrouted()
        return Arrival(await self._build(attempt, *seen, channel, seen_at))

    async def rebuild(self, origin: Origin, channel: str) -> Request:
        attempt = origin.attempt
        if not isinstance(seen := await self._look(attempt), Missing):
            return await self._build(attempt, *seen, await self._channel(attempt.path) or channel, self.now())
        question = Question(subject=origin.subject, options=(APPROVE, REJECT, CHANGES), draft=Draft(number=1, limit=1))
        terms = _terms(attempt).but(restrictions=(Rules(link_only=True),))
        return _request(attempt, question, terms, channel, self.now())

    async def read(self, request: Request) -> Request:
        if isinstance(seen := await self._look(request.attempt), Missing):
            return outcome.observe(request, seen, self.now())
        chat, task = seen
        session = without_secrets(chat, replace(task, masked_copies=request.masked_copies | task.masked_copies))
        is_unrecorded = not request.sent and (not request.outcome or request.awaits_draft)
        if session.status in ("approved", "rejected") and is_unrecorded:
            request = request.but(guard_record=await self.decisions.guard_record(request.attempt, None))
        return drafts.observe(request, session, task.state, self.now())

    async def has_asked(self, attempt: Attempt) -> bool:
        task = await self.client.task(attempt.path)
        return task is not None and task.attempt.id == attempt.id

    def earliest_answer(self, request: Request) -> float:
        return 0

    async def answer(
        self, request: Request, sent: Sent, as_user: tuple[str, str] | None, still_safe: Callable[[], bool]
    ) -> Response:
        (option,), number = sent.answer.options, request.draft_number
        # The call cannot name its draft, so the last read comes as close before it as can be.
        chat = await self.client.chat(request.path)
        if chat is None or (chat.session.latest, chat.session.status) != (number, "waiting"):
            raise AirflowUnavailable("The answer was held back, as the review has moved on: read it again")
        people = deciders(sent, self.routing.people)
        body = {"feedback": sent.votes[-1].reason} if option == CHANGES else {PEOPLE_KEY: people}
        is_recorded = await self.client.answer(request.path, option, body, person=as_user, still_safe=still_safe)
        at = self.now()
        if option != CHANGES and not is_recorded:
            await self.decisions.record(request.attempt, sent.answer.options, at, people)
        return Response(answer=sent.answer, at=at, by=AirflowUser(id=sent.account or "", name=sent.account or ""))

    async def approvers_of(self, request: Request, task_ids: Sequence[str]) -> tuple[Who, ...] | None:
        return await self.decisions.approvers_of(request.path, task_ids)

    def links(self, request: Request | Origin) -> Links:
        path = request.attempt.path
        run = self.url, path.dag_id, path.run_id
        of_run = links(
            self.url, path, request.run.failed_task if isinstance(request, Request) and request.run else None
        )
        return of_run.but(request=review_chat_link(*run, path.task_id, path.map_index), run=run_page(*run))

    async def _channel(self, path: TaskPath) -> str | None:
        route = self.routing.route_for(path.dag_id, path.task_id, await self._airflow.tags(path.dag_id))
        return route.channel if route else None

    async def _look(self, attempt: Attempt) -> tuple[Chat, Task] | Missing:
        """The task is read last, which proves that the chat was this attempt's."""
        chat = await self.client.chat(attempt.path)
        task = await self.client.task(attempt.path)
        if chat is None or task is None or task.attempt.id != attempt.id:
            return Missing(task_exists=task is not None)
        if chat.session.status == "waiting" and task.state != "running":
            # It may have been answered between the two reads.
            chat = await self.client.chat(attempt.path) or chat
        return chat, task

    async def _build(self, attempt: Attempt, chat: Chat, task: Task, target: str, seen_at: float) -> Request:
        path = attempt.path
        terms = _terms(attempt).but(
            tags=await self._airflow.tags(path.dag_id),
            starter=await self._airflow.starter(path),
            obstacle=_SECRET_IN_PROMPT if hides_text(chat, task) else None,
        )
        question = drafts.question(path.task_id, without_secrets(chat, task), chat.session.latest)
        return _request(attempt, question, terms, target, seen_at).but(masked_copies=task.masked_copies)


def _terms(attempt: Attempt) -> Terms:
    return Terms(dag_id=attempt.path.dag_id, task_id=attempt.path.task_id, deployment=attempt.deployment)


def _request(attempt: Attempt, question: Question, terms: Terms, target: str, seen_at: float) -> Request:
    group = group_of(attempt, target)
    return Request(
        attempt=attempt, question=question, terms=terms, target=target, routed=True, group=group, seen_at=seen_at
    )
