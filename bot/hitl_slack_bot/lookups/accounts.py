"""Who a Slack user is in one Airflow, and who an Airflow user is in Slack."""

import asyncio
from contextlib import suppress

from async_lru import alru_cache

from hitl_slack_bot.core import policy
from hitl_slack_bot.core.policy import Account, Person
from hitl_slack_bot.core.request import Terms, Who
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError, AirflowMisconfigured

# The plugin's check needs a DAG's id, but not a real one to say who a user is.
_ANY_DAG = "any"

_Check = tuple[tuple[str, str], str, tuple[str, ...]]


class Accounts:
    def __init__(self, directory: Directory, airflow: AirflowClient | None, routing: Routing) -> None:
        """`airflow` is None for a deployment that was removed."""
        self._directory = directory
        self._airflow = airflow
        self._routing = routing
        self._recent_account = alru_cache(4_096, ttl=20)(self._account)

    async def bot(self) -> str | None:
        return await self._airflow.account_id() if self._airflow else None

    async def is_guarded(self) -> bool:
        return self._airflow is not None and await self._airflow.is_guarded()

    async def of(self, person: Person, terms: Terms, *, fresh: bool) -> Account | None:
        identity = policy.airflow_identity(person, self._routing)
        if self._routing.answer_as != "person" or identity is None:
            return None
        ask = self._account if fresh else self._recent_account
        return await ask((identity, terms.dag_id, tuple(each.id for each in terms.assignees)))

    async def names_of(self, person: Person) -> set[str]:
        """The names under which this person may have started a run. It looks up nobody else."""
        if (identity := policy.airflow_identity(person, self._routing)) is None:
            return set()
        names = {identity[1]}
        # An inbox must open while Airflow is down.
        with suppress(AirflowError):
            if self._routing.answer_as == "person" or await self.is_guarded():
                names.add((await self._recent_account((identity, _ANY_DAG, ()))).username or identity[1])
        return names

    async def of_answerer(self, who: Who) -> frozenset[str]:
        """Every Slack account of someone who answered, in Slack or in Airflow."""
        others = await self.in_slack("name", who.airflow_user) if who.airflow_user else frozenset()
        return others.union(*[await self._directory.users(name) for name in (who.slack_user or who.email,) if name])

    async def in_slack(self, kind: str, value: str) -> frozenset[str]:
        """The Slack accounts of an Airflow user. Only the plugin can tell the bot their e-mail."""
        username, email = value, None
        if self._routing.answer_as == "person" or await self.is_guarded():
            # Where the plugin is missing or cannot look people up, the request should still get its card.
            with suppress(AirflowMisconfigured):
                account = await self._recent_account(((kind, value), _ANY_DAG, ()))
                username, email = account.username or username, account.email
        names = policy.slack_names(username, self._routing) + ([email.lower()] if email else [])
        return frozenset().union(*await asyncio.gather(*map(self._directory.users, names)))

    async def _account(self, check: _Check) -> Account:
        assert self._airflow
        said = await self._airflow.may_answer(*check)
        return Account(None if said.allowed else said.reason or "refused", said.user_id, said.username, said.email)
