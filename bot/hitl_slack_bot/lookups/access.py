"""Looks up what the policy needs to know, and asks it."""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace

from async_lru import alru_cache

from hitl_slack.names import is_email, is_group
from hitl_slack_bot.core import policy
from hitl_slack_bot.core.policy import Account, Eligibility, NotListed, Person, Policy, Roster
from hitl_slack_bot.core.request import Request, Terms
from hitl_slack_bot.core.routes import Routing
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError, AirflowMisconfigured

# The plugin's check needs a DAG's id, but not a real one to say who a user is.
_ANY_DAG = "any"

_LOOKED_UP_SINGLY = 10

_Check = tuple[tuple[str, str], str, tuple[str, ...]]


class Access:
    def __init__(self, directory: Directory, airflow: AirflowClient, routing: Routing) -> None:
        self._directory = directory
        self._airflow = airflow
        self._routing = routing
        self._recent_account = alru_cache(4_096, ttl=20)(self._account)

    async def eligibility(self, terms: Terms, user: str, *, fresh: bool = False) -> Eligibility:
        """With `fresh`, Airflow is asked again even if it was a moment ago."""
        rules = policy.rules_for(terms, self._routing)

        async def who() -> tuple[Person, Account | None]:
            person = await self._directory.person(user)
            return person, await self._account_of(person, terms, fresh=fresh)

        try:
            roster, (person, account) = await asyncio.gather(self.roster(terms, rules), who())
        except AirflowError:
            roster, person = Roster(await self._members(rules)), await self._directory.person(user)
            if policy.unlisted(rules, roster, person):
                return NotListed(terms, rules, roster, person, None, None)
            raise
        return Eligibility(terms, rules, roster, person, account, policy.airflow_identity(person, self._routing))

    async def belongs_in_inbox(self, terms: Terms, person: Person) -> bool:
        """For a request that is answerable in Slack. It looks up nobody else: Slack allows too few such calls."""
        rules = policy.rules_for(terms, self._routing)
        starter = policy.slack_names(terms.starter, self._routing) if terms.starter else []
        starter_ids = frozenset([person.id] if {person.id, person.email} & set(starter) else [])
        roster = Roster(await self._members(rules, emails=False), starter_ids)
        if policy.closed_by_rules(terms, rules) or policy.unlisted(rules, roster, person):
            return False
        account = await self._account_of(person, terms, fresh=False)
        return policy.personal_refusal(terms, rules, roster, person, account, rejecting=False) is None

    async def with_current_tags(self, request: Request) -> Request:
        """A DAG's tags can change at any time, and with them its route."""
        if not self._routing.uses_tags:
            return request
        return request.but(terms=request.terms.but(tags=await self._airflow.tags(request.terms.dag_id)))

    async def tags_of(self, dags: Collection[str]) -> dict[str, tuple[str, ...]]:
        """Empty when no route looks at tags. A DAG that was just deleted is left out."""
        if not self._routing.uses_tags:
            return {}
        if len(dags) > _LOOKED_UP_SINGLY:
            return await self._airflow.dags()
        found = await asyncio.gather(*map(self._airflow.tags, dags), return_exceptions=True)
        return {dag: tags for dag, tags in zip(dags, found, strict=True) if isinstance(tags, tuple)}

    async def answering_account(self, clicker: Eligibility) -> str | None:
        """The id of the Airflow user whom this person's answer will be recorded under."""
        return clicker.account.id if clicker.account else await self._airflow.account_id()

    async def why_no_buttons(self, terms: Terms) -> str | None:
        rules = policy.rules_for(terms, self._routing)
        if reason := policy.closed_by_rules(terms, rules):
            return reason
        roster = await self.roster(terms, rules)
        return policy.why_no_buttons(terms, rules, replace(roster, unable=await self._unable(rules, roster)))

    async def unlisted(self, terms: Terms, users: Iterable[str]) -> set[str]:
        """Those of these users who cannot answer, whatever Airflow would say."""
        rules = policy.rules_for(terms, self._routing)
        roster = Roster(await self._members(rules))
        return {user for user in users if not await self._is_listed(rules, roster, user)}

    async def _unable(self, rules: Policy, roster: Roster) -> frozenset[str]:
        """Looks up only as many approvers as it takes to find enough: a group can have hundreds."""
        able, unable = 0, set()
        for user in sorted((policy.named_approvers(rules, roster) or frozenset()) - roster.starter_ids):
            if not await self._is_listed(rules, roster, user):
                unable.add(user)
            elif (able := able + 1) == rules.approvals:
                break
        return frozenset(unable)

    async def _is_listed(self, rules: Policy, roster: Roster, user: str) -> bool:
        person = await self._directory.bystander(user)
        return person.active and policy.unlisted(rules, roster, person) is None

    async def roster(self, terms: Terms, rules: Policy) -> Roster:
        guards_starter = terms.starter is not None and not rules.self_approval
        return Roster(
            members=await self._members(rules),
            starter_ids=await self.starter(terms) if guards_starter else frozenset(),
            bot_account=await self._airflow.account_id() if terms.assignees and not rules.as_person else None,
        )

    async def starter(self, terms: Terms) -> frozenset[str]:
        return await self._in_slack("name", terms.starter) if terms.starter else frozenset()

    async def assignees(self, terms: Terms) -> frozenset[str]:
        found = await asyncio.gather(*(self._in_slack("id", user.id) for user in terms.assignees))
        return frozenset().union(*found)

    async def expected(self, terms: Terms) -> frozenset[str]:
        """The Slack users who are known by name to be able to answer."""
        rules = policy.rules_for(terms, self._routing)
        roster = await self.roster(terms, rules)
        named = policy.named_approvers(rules, roster)
        if rules.as_person and terms.assignees:
            assigned = await self.assignees(terms)
            named = assigned if named is None else named & assigned
        return (named or frozenset()) - roster.starter_ids

    async def mentions(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, await asyncio.gather(*map(self._directory.mention, names)))))

    async def _members(self, rules: Policy, *, emails: bool = True) -> dict[str, frozenset[str]]:
        names = {
            name for each in rules.approver_lists for name in each if is_group(name) or (emails and is_email(name))
        }
        return dict(zip(names, await asyncio.gather(*map(self._directory.members, names)), strict=True))

    async def _account_of(self, person: Person, terms: Terms, *, fresh: bool) -> Account | None:
        identity = policy.airflow_identity(person, self._routing)
        if self._routing.answer_as != "person" or identity is None:
            return None
        ask = self._account if fresh else self._recent_account
        return await ask((identity, terms.dag_id, tuple(each.id for each in terms.assignees)))

    async def _in_slack(self, kind: str, value: str) -> frozenset[str]:
        """The Slack accounts of an Airflow user. Only the plugin can tell the bot their e-mail."""
        username, email = value, None
        if self._routing.answer_as == "person":
            # Without the plugin nobody can answer, but the request should still get its card.
            with suppress(AirflowMisconfigured):
                account = await self._recent_account(((kind, value), _ANY_DAG, ()))
                username, email = account.username or username, account.email
        names = policy.slack_names(username, self._routing) + ([email.lower()] if email else [])
        return frozenset().union(*await asyncio.gather(*map(self._directory.users, names)))

    async def _account(self, check: _Check) -> Account:
        said = await self._airflow.may_answer(*check)
        return Account(None if said.allowed else said.reason or "refused", said.user_id, said.username, said.email)
