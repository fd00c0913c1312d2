"""Looks up what the policy needs to know, and asks it."""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Literal

from cachetools import TTLCache

from hitl_slack.names import is_email, is_group
from hitl_slack_bot.core import policy
from hitl_slack_bot.core.policy import Account, Eligibility, NotListed, Person, Roster
from hitl_slack_bot.core.request import Request, Terms, Who
from hitl_slack_bot.core.routes import Routing, UnreadableRoutes
from hitl_slack_bot.core.rules import Policy, rules_for
from hitl_slack_bot.core.snapshot import UNKNOWN_STARTER
from hitl_slack_bot.core.votes import repeats
from hitl_slack_bot.lookups.accounts import Accounts
from hitl_slack_bot.runtime.timing import monotonic
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError
from hitl_slack_bot.sources.source import Source

_LOOKED_UP_SINGLY = 10


class Access:
    def __init__(
        self, directory: Directory, airflows: Mapping[str, AirflowClient], source: Source, routing: Routing
    ) -> None:
        self._source = source
        self._earlier: TTLCache[object, tuple[Who, ...] | None] = TTLCache(1_024, 2, monotonic)
        self._directory = directory
        self._airflows = airflows
        self._routing = routing
        self.accounts = cache(lambda deployment: Accounts(directory, airflows.get(deployment), routing.of(deployment)))

    async def eligibility(self, terms: Terms, user: str, *, fresh: bool = False) -> Eligibility:
        """With `fresh`, Airflow is asked again even if it was a moment ago."""
        rules = rules_for(terms, self._routing)

        async def who() -> tuple[Person, Account | None]:
            person = await self._directory.person(user)
            return person, await self.accounts(terms.deployment).of(person, terms, fresh=fresh)

        try:
            roster, (person, account) = await asyncio.gather(self.roster(terms, rules), who())
        except AirflowError:
            roster, person = Roster(await self._members(rules)), await self._directory.person(user)
            if policy.unlisted(rules, roster, person):
                return NotListed(terms, rules, roster, person, None, None)
            raise
        identity = policy.airflow_identity(person, self._routing.of(terms.deployment))
        return Eligibility(terms, rules, roster, person, account, identity)

    async def parts_for_inbox(self, terms: Terms, person: Person) -> tuple[str, ...] | None:
        """The parts that this person may sign for, or None if they may not answer. The request has buttons.

        It looks up nobody else: Slack allows too few such calls.
        """
        rules = rules_for(terms, self._routing)
        starter = policy.slack_names(terms.starter, self._routing.of(terms.deployment)) if terms.starter else []
        starter_ids = frozenset([person.id] if {person.id, person.email} & set(starter) else [])
        earlier = frozenset(who.slack_user for who in terms.earlier_approvers or () if who.slack_user)
        roster = Roster(await self._members(rules, emails=False), starter_ids, earlier_ids=earlier)
        if policy.closed_by_rules(terms, rules) or policy.unlisted(rules, roster, person):
            return None
        account = await self.accounts(terms.deployment).of(person, terms, fresh=False)
        refusal = policy.personal_refusal(terms, rules, roster, person, account, rejecting=False)
        return None if refusal else policy.parts_of(rules, roster, person)[0]

    async def with_current_tags(self, request: Request) -> Request:
        """A DAG's tags can change at any time, and with them its route."""
        terms = request.terms
        if not self._routing.of(terms.deployment).uses_tags:
            return request
        return request.but(terms=terms.but(tags=await self._airflows[terms.deployment].tags(terms.dag_id)))

    async def with_earlier_approvers(self, request: Request) -> Request:
        """The tasks that `not_approver_of` names can be cleared and approved again."""
        if not (task_ids := rules_for(request.terms, self._routing).not_approver_of):
            return request.but(terms=request.terms.but(earlier_approvers=()))
        # The indexes of a mapped task would each ask the same.
        if (run := (request.terms.deployment, request.path.dag_id, request.path.run_id, task_ids)) in self._earlier:
            found = self._earlier[run]
        else:
            found = self._earlier[run] = await self._source.approvers_of(request, task_ids)
        return request.but(terms=request.terms.but(earlier_approvers=found))

    async def tags_of(self, deployment: str, dags: Collection[str]) -> dict[str, tuple[str, ...]]:
        """Empty when no route looks at tags. A DAG that was just deleted is left out."""
        if not self._routing.of(deployment).uses_tags:
            return {}
        airflow = self._airflows[deployment]
        if len(dags) > _LOOKED_UP_SINGLY:
            return await airflow.dags()
        found = await asyncio.gather(*map(airflow.tags, dags), return_exceptions=True)
        return {dag: tags for dag, tags in zip(dags, found, strict=True) if isinstance(tags, tuple)}

    async def answering_account(self, clicker: Eligibility) -> str | None:
        """The id of the Airflow user whom this person's answer will be recorded under."""
        return clicker.account.id if clicker.account else await self.accounts(clicker.terms.deployment).bot()

    async def with_verdict(self, request: Request) -> Request:
        """With why its card offers no answer, if so, and whether Airflow would refuse one too."""
        terms, why = request.terms, await self.why_no_buttons(request.terms)
        return request.but(why_no_buttons=why, dead_end=await self._dead_end(terms) if why else None)

    async def why_no_buttons(self, terms: Terms) -> str | None:
        rules = rules_for(terms, self._routing)
        if reason := policy.closed_by_rules(terms, rules):
            return reason
        roster = await self.roster(terms, rules)
        # Only as many approvers are looked up as it takes to find enough: a group can have hundreds.
        while unable := {
            user for user in policy.staffing(rules, roster)[1] if not await self._is_listed(rules, roster, user)
        }:
            roster = replace(roster, unable=roster.unable | unable)
        return policy.why_no_buttons(terms, rules, roster)

    async def with_current_voters(self, request: Request) -> tuple[Request, set[str]]:
        """With the parts that each voter may sign for today, and those voters whose vote no longer counts."""
        rules = rules_for(request.terms, self._routing)
        roster, votes, names = await self.roster(request.terms, rules), [], {}
        for vote in request.votes:
            person = await self._directory.bystander(vote.user)
            identity = policy.airflow_identity(person, self._routing.of(request.terms.deployment))
            names[vote.user] = identity[1].lower() if identity else vote.user
            fits, deputy_for = policy.parts_of(rules, roster, person)
            votes.append(vote.but(fits=fits, deputy_for=deputy_for))
        lapsed = {vote.user for vote in votes if not await self._is_listed(rules, roster, vote.user)}
        lapsed |= roster.barred.intersection(names)
        lapsed |= repeats({user: name for user, name in names.items() if user not in lapsed})
        return request.but(votes=tuple(votes)), lapsed

    async def _dead_end(self, terms: Terms) -> Literal["assigned", "guarded"] | None:
        rules = rules_for(terms, self._routing)
        if terms.assignees and {user.id for user in terms.assignees} == {await self.accounts(terms.deployment).bot()}:
            return "assigned"
        starter_is_lost = not rules.self_approval and terms.starter == UNKNOWN_STARTER
        needs_slack = rules.approvals > 1 or rules.sign_off or starter_is_lost or terms.earlier_approvers is None
        needs_slack = needs_slack or isinstance(rules.route, UnreadableRoutes)
        return "guarded" if needs_slack and await self.accounts(terms.deployment).is_guarded() else None

    async def _is_listed(self, rules: Policy, roster: Roster, user: str) -> bool:
        person = await self._directory.bystander(user)
        return person.active and policy.unlisted(rules, roster, person) is None

    async def roster(self, terms: Terms, rules: Policy) -> Roster:
        accounts = self.accounts(terms.deployment)
        guards_starter = terms.starter is not None and not rules.self_approval
        earlier = {
            who: await accounts.of_answerer(who) for who in terms.earlier_approvers or () if rules.not_approver_of
        }
        return Roster(
            members=await self._members(rules),
            starter_ids=await self.starter(terms) if guards_starter else frozenset(),
            bot_account=await accounts.bot() if terms.assignees and not rules.as_person else None,
            earlier_ids=frozenset().union(*earlier.values()),
            unknown_approver=next((who.airflow_user or who.email for who in earlier if not earlier[who]), None),
        )

    async def starter(self, terms: Terms) -> frozenset[str]:
        return await self.accounts(terms.deployment).in_slack("name", terms.starter) if terms.starter else frozenset()

    async def assignees(self, terms: Terms) -> frozenset[str]:
        found = await asyncio.gather(
            *(self.accounts(terms.deployment).in_slack("id", user.id) for user in terms.assignees)
        )
        return frozenset().union(*found)

    async def expected(self, request: Request) -> frozenset[str]:
        """The Slack users, of those known by name, whose answer would count now."""
        terms, rules = request.terms, rules_for(request.terms, self._routing)
        roster = await self.roster(terms, rules)
        awaited = policy.awaited(rules, roster, request.votes)
        if not (rules.as_person and terms.assignees):
            return awaited
        assigned = await self.assignees(terms) - roster.barred - {vote.user for vote in request.votes}
        return assigned & awaited if rules.sign_off or policy.named_approvers(rules, roster) is not None else assigned

    async def everyone_named(self, terms: Terms) -> frozenset[str]:
        rules = rules_for(terms, self._routing)
        roster = Roster(await self._members(rules))
        named = policy.named_approvers(rules, roster)
        return policy.users_in(rules.names, roster) if named is None else named

    async def route_mentions(self, terms: Terms) -> tuple[str, ...]:
        route = rules_for(terms, self._routing).route
        return await self.mentions(name for layer in (route.layers if route else ()) for name in layer.mention)

    async def mentions(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, await asyncio.gather(*map(self._directory.mention, names)))))

    async def _members(self, rules: Policy, *, emails: bool = True) -> dict[str, frozenset[str]]:
        names = {name for name in rules.names if is_group(name) or (emails and is_email(name))}
        return dict(zip(names, await asyncio.gather(*map(self._directory.members, names)), strict=True))
