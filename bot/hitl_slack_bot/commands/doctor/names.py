"""Every channel and person that the routes name."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass

from hitl_slack.matching import fill
from hitl_slack.names import EVERYONE, is_email, is_group, is_user_id
from hitl_slack.rules import Part
from hitl_slack_bot.commands.doctor.airflow import user_trouble
from hitl_slack_bot.commands.doctor.finding import Finding, failed, passed, unknown
from hitl_slack_bot.commands.doctor.routes import numbered
from hitl_slack_bot.commands.doctor.slack import trouble_with_scopes
from hitl_slack_bot.core.policy import Person, airflow_identity
from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.slack.api import SlackApi, SlackError, SlackRefused
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.sources.airflow import AirflowClient, AirflowError

_INVITE = "the bot is not in it, or there is no such channel: type /invite in the channel and pick the app"


class _Wrong(Exception):
    """The cause and the cure."""


@dataclass
class Names:
    slack: SlackApi
    directory: Directory
    routing: Routing
    facts: Mapping[str, str]

    async def check(self) -> list[Finding]:
        """Leaves to `check_users` those who answer as themselves in some Airflow."""
        routes = self.routing.routes
        channels = dict.fromkeys(route.channel for route in routes if route.channel)
        approvers = _answerers(routes)
        users = {name for each in (self.routing, *self.routing.others.values()) for name in _users(each)}
        mentions = dict.fromkeys(name for route in routes for name in route.mention if name not in approvers)
        escalations = dict.fromkeys(name for route in routes for name in route.escalate_to if name not in approvers)
        return await asyncio.gather(
            *(_finding(f"Channel {name}", self._channel(name)) for name in channels),
            *(
                _finding(f"{role} {name}", self._approver(name))
                for name, role in approvers.items()
                if name not in users
            ),
            *(_finding(f"Mention of {name}", self._anyone(name)) for name in mentions),
            *(_finding(f"Escalation to {name}", self._anyone(name)) for name in escalations),
            *(
                _finding(f"Approvers of route {number}", self._enough(route.approvers, route.approvals))
                for number, route in numbered(self.routing).items()
                if route.approvals > 1 and route.approvers and EVERYONE not in route.approvers
            ),
            *(
                _finding(f"Sign-off of route {number}", self._fillable(route.sign_off))
                for number, route in numbered(self.routing).items()
                if route.sign_off
            ),
        )

    async def check_users(self, routing: Routing, airflow: AirflowClient | None) -> list[Finding]:
        users = _users(routing).items()
        return await asyncio.gather(
            *(_finding(f"{role} {name}", self._user(name, routing, airflow)) for name, role in users)
        )

    async def _channel(self, name: str) -> str:
        if is_email(name) or is_user_id(name):
            return f"direct messages to {(await self._person(name)).id}"
        channel_id = name
        if name.startswith("#"):
            joined = {each.name: each.id for each in (await self.directory.channels_of(None)).values()}
            # The bot remembers a name's id, so a route outlives the renaming of its channel.
            if not (channel_id := joined.get(name) or self.facts.get(f"channel:{name}", "")):
                raise _Wrong(_INVITE)
        try:
            channel = (await self.slack.call("conversations.info", channel=channel_id))["channel"]
        except SlackRefused as error:
            if error.code == "channel_not_found":
                raise _Wrong(_INVITE) from None
            raise
        if channel.get("is_archived"):
            raise _Wrong("it is archived: unarchive it, or name another")
        if not (channel.get("is_member") or channel.get("is_im")):
            raise _Wrong(_INVITE)
        return f"the bot is in {'#' + channel['name'] if 'name' in channel else 'it'} ({channel_id})"

    async def _approver(self, name: str) -> str:
        if name == EVERYONE or is_group(name):
            return await self._anyone(name)
        person = await self._person(name)
        if not person.member and is_email(name):
            raise _Wrong(f"a guest or outsider counts only by Slack user id: write {person.id}")
        return f"is {person.id}"

    async def _user(self, name: str, routing: Routing, airflow: AirflowClient | None) -> str:
        in_slack = await self._approver(name)
        if name == EVERYONE or is_group(name):
            return in_slack
        person = await self._person(name)
        if (identity := airflow_identity(person, routing)) is None:
            raise _Wrong(f"no e-mail that the bot can trust: give the Airflow username of {person.id} under [people]")
        if airflow is None:
            return f"is {person.id} (not looked up in Airflow)"
        if problem := await user_trouble(airflow, identity):
            raise _Wrong(problem)
        return f"is {person.id}, and has an Airflow user"

    async def _anyone(self, name: str) -> str:
        if name == EVERYONE:
            return "every full member of the workspace"
        if not is_group(name):
            return f"is {(await self._person(name)).id}"
        if (group := await self.directory.group(name)) is None:
            raise _Wrong("the bot sees no such user group: check its handle, and name a person by e-mail or user id")
        if not group.users:
            raise _Wrong("the group is empty: add people to it")
        return f"a group of {len(group.users)}"

    async def _person(self, name: str) -> Person:
        if (user_id := await self.directory.mention(name)) is None:
            raise _Wrong("no active Slack account has this e-mail: use the one in their profile, or their user id")
        person = await self.directory.person(user_id)
        if not person.active:
            raise _Wrong("the account is deactivated, or is an app's: name someone else")
        if not person.member:
            # The directory takes an unknown id for an outsider's.
            try:
                await self.slack.call("users.info", user=user_id)
            except SlackRefused as error:
                raise _Wrong(f"Slack says {error.code}: copy the member ID from their profile") from None
        return person

    async def _enough(self, approvers: tuple[str, ...], needed: int) -> str:
        people = frozenset().union(*await asyncio.gather(*map(self.directory.users, approvers)))
        if len(people) < needed:
            raise _Wrong(f"it needs {needed} people and names {len(people)}: name more, or lower approvals")
        return f"{len(people)} people, of whom it needs {needed}"

    async def _fillable(self, parts: tuple[Part, ...]) -> str:
        places: list[tuple[Part, list[str]]] = []
        for part in parts:
            if EVERYONE not in part.approvers:
                people = sorted(frozenset().union(*await asyncio.gather(*map(self.directory.users, part.approvers))))
                places += [(part, people)] * min(part.approvals, len(people) + 1)
        for (part, _), person in zip(places, fill([people for _, people in places]), strict=True):
            if person is None:
                raise _Wrong(f"part {part.name!r} cannot be met, as one person fills one place: name more people")
        return "there are enough different people for every part"


def _answerers(routes: Sequence[Route]) -> dict[str, str]:
    """Each name, with its role."""
    lists: list[Route | Part] = [*routes, *(part for route in routes for part in route.sign_off)]
    approvers = {name: "Approver" for each in lists for name in each.approvers or ()}
    return approvers | {name: "Deputy" for each in lists for name in each.deputies if name not in approvers}


def _users(routing: Routing) -> dict[str, str]:
    """Those who need a user of their own in this Airflow."""
    return _answerers([*filter(routing.applies, routing.routes)]) if routing.answer_as == "person" else {}


async def _finding(subject: str, check: Awaitable[str]) -> Finding:
    try:
        return passed(subject, await check)
    except _Wrong as error:
        return failed(subject, error)
    except SlackError as error:
        return trouble_with_scopes(subject, error)
    except AirflowError:
        return unknown(subject, "found in Slack, but Airflow's plugin did not say who that is")
