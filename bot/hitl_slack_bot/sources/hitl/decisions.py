"""Who decided a request: leaves the decision XCom where the plugin has not, and reads those of earlier tasks."""

import asyncio
from collections.abc import Mapping, Sequence

import structlog
from cachetools import TTLCache

from hitl_slack import decision
from hitl_slack.decision import DECISION_KEY, Decider, Decision, Earlier, iso
from hitl_slack_bot.core.request import GuardRecord, Sent, Vote, Who
from hitl_slack_bot.core.snapshot import Attempt, Response, Snapshot, TaskPath
from hitl_slack_bot.runtime.timing import monotonic
from hitl_slack_bot.sources.airflow import AirflowError, AirflowMisconfigured
from hitl_slack_bot.sources.hitl.client import HitlClient

log = structlog.get_logger()

_MOST_REMEMBERED = 4_096
_REMEMBER_SECONDS = 600


def deciders(sent: Sent, people: Mapping[str, str]) -> list[Decider]:
    """`people` is the settings' map to Airflow usernames."""
    votes = sent.votes or [Vote(user=user, identity="") for user in sent.users]
    return [_decider(vote, sent, people) for vote in votes]


def _decider(vote: Vote, sent: Sent, people: Mapping[str, str]) -> Decider:
    who = vote.who or (sent.who if sent.who and sent.who.slack_user == vote.user else Who())
    by_email = people.get(who.email or "", "")
    # A guest chooses their own e-mail, so it counts only if the vote was taken as that Airflow user's.
    mapped = by_email if vote.identity == f"airflow:{by_email.lower()}" else people.get(vote.user)
    return Decider(
        slack_user=vote.user,
        email=who.email,
        airflow_user=who.airflow_user or mapped,
        part=vote.part,
        deputy=vote.deputy,
        at=iso(vote.at or sent.at),
        reason=vote.reason,
    )


class Decisions:
    def __init__(self, client: HitlClient) -> None:
        self._client = client
        self._forbidden_dags: TTLCache[str, bool] = TTLCache(_MOST_REMEMBERED, _REMEMBER_SECONDS, monotonic)
        self._failed: TTLCache[str, bool] = TTLCache(_MOST_REMEMBERED, _REMEMBER_SECONDS, monotonic)

    def is_owed(self, attempt: Attempt) -> bool:
        return attempt.key in self._failed

    async def record(self, attempt: Attempt, options: Sequence[str], at: float, people: list[Decider]) -> None:
        """Only for an answer that Airflow has taken. It never raises, since that answer stands."""
        self._failed.pop(attempt.key, None)
        if attempt.path.dag_id in self._forbidden_dags:
            return
        value = Decision(options=[*options], via="slack", attempt=attempt.id, at=iso(at), people=people, overrode=[])
        try:
            await self._client.set_xcom(attempt.path, DECISION_KEY, value)
        except AirflowError as error:
            log.warning(f"the {DECISION_KEY} XCom was not stored", error=str(error))
            if isinstance(error, AirflowMisconfigured):
                self._forbidden_dags[attempt.path.dag_id] = True
            else:
                self._failed[attempt.key] = True

    async def stored_people(self, attempt: Attempt, answered_at: float) -> list[Decider] | None:
        return decision.people_behind(await self._stored(attempt), attempt.id, answered_at)

    async def guard_record(self, attempt: Attempt, answered_at: float | None) -> GuardRecord | None:
        stored = await self._stored(attempt)
        people = decision.people_behind(stored, attempt.id, answered_at)
        if not people or people[0]["slack_user"]:
            return None
        return GuardRecord(who=Who.model_validate(people[0]), overrode=tuple(decision.overridden(stored)))

    async def _stored(self, attempt: Attempt) -> object:
        try:
            found = await self._client.xcom(attempt.path, DECISION_KEY)
        except AirflowMisconfigured:
            return None
        return found[0] if found else None

    async def approvers_of(self, run: TaskPath, task_ids: Sequence[str]) -> tuple[Who, ...] | None:
        if not run.is_addressable:
            return None
        found: list[Who] = []
        for people in await asyncio.gather(*(self._of_task(run, task_id) for task_id in task_ids)):
            if people is None:
                return None
            found += map(Who.model_validate, people)
        return tuple(dict.fromkeys(found))

    async def _of_task(self, run: TaskPath, task_id: str) -> list[Decider] | None:
        instances = await self._client.instances(run, task_id)
        return decision.approvers(await asyncio.gather(*(self._earlier(*each) for each in instances)))

    async def _earlier(self, state: str | None, asked: Snapshot | None) -> Earlier:
        if asked is None or asked.response is None:
            return Earlier(state)
        return Earlier(state, answered=True, people=await self._approved(asked, asked.response))

    async def _approved(self, asked: Snapshot, response: Response) -> list[Decider] | None:
        if response.by is None or asked.question.is_rejected_by(response.answer.options):
            return []
        if people := await self.stored_people(asked.attempt, response.at):
            return people
        if await self._client.airflow.account_id() in (None, response.by.id):
            return None
        return [decision.in_airflow(response.by.name, None, response.at)]
