"""Who is who in the workspace, and which channels there are."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import structlog
from async_lru import alru_cache

from hitl_slack.names import is_email, is_group, is_user_id
from hitl_slack_bot.core.message import Urgency
from hitl_slack_bot.core.policy import Person
from hitl_slack_bot.slack.api import SlackApi, SlackRefused

log = structlog.get_logger()

# Someone removed from a group or deactivated must lose the right to answer within a minute.
_RIGHTS_TTL = 30
_BYSTANDERS_TTL = 60
_MOST_CACHED = 4_096
_EMAILS_TTL = 1_800


@dataclass(frozen=True)
class Identity:
    team_id: str
    user_id: str
    bot_id: str


@dataclass(frozen=True)
class Group:
    id: str
    users: frozenset[str]


@dataclass(frozen=True)
class Channel:
    id: str
    name: str | None
    public: bool


class Directory:
    def __init__(self, slack: SlackApi, me: Identity) -> None:
        self._slack = slack
        self.me = me
        self.person = alru_cache(_MOST_CACHED, ttl=_RIGHTS_TTL)(self._person)
        self.bystander = alru_cache(_MOST_CACHED, ttl=_BYSTANDERS_TTL)(partial(self._person, urgency=Urgency.BACKLOG))
        """As `person`, for someone who has not clicked: the lookup waits behind those for people who have."""
        self._with_email = alru_cache(_MOST_CACHED, ttl=_EMAILS_TTL)(self._person_with_email)
        self.direct_channel = alru_cache(_MOST_CACHED)(self._direct_channel)
        self.channels_of = alru_cache(256, ttl=_RIGHTS_TTL)(self._channels_of)
        """Given None, the bot's channels. Given a user id, the channels that they share with the bot."""
        self._groups = alru_cache(ttl=_RIGHTS_TTL)(self._all_groups)

    @classmethod
    async def of(cls, slack: SlackApi) -> "Directory":
        me = await slack.call_with_retries("auth.test")
        return cls(slack, Identity(me["team_id"], me["user_id"], me["bot_id"]))

    async def group(self, name: str) -> Group | None:
        return (await self._groups()).get(name)

    async def user_with_email(self, email: str) -> str | None:
        return person.id if (person := await self._with_email(email)) else None

    async def members(self, name: str) -> frozenset[str]:
        """As `users`, but an e-mail never matches a guest or an outsider, who can choose any address."""
        if not is_email(name):
            return await self.users(name)
        person = await self._with_email(name)
        return frozenset([person.id] if person and person.member else [])

    async def users(self, name: str) -> frozenset[str]:
        """The Slack users that an id, an e-mail or a group stands for."""
        if is_user_id(name):
            return frozenset([name])
        if is_email(name):
            return frozenset(filter(None, [await self.user_with_email(name)]))
        group = await self.group(name) if is_group(name) else None
        return group.users if group else frozenset()

    async def mention(self, name: str) -> str | None:
        """The id by which to mention a person or a group."""
        if is_email(name):
            return await self.user_with_email(name)
        if name.startswith("@"):
            return group.id if (group := await self.group(name)) else None
        return name if is_user_id(name) or is_group(name) else None

    async def _person(self, user_id: str, urgency: Urgency = Urgency.DECISION) -> Person:
        try:
            return self._read_person((await self._slack.call("users.info", urgency, user=user_id))["user"])
        except SlackRefused as error:
            if error.code in ("user_not_found", "user_not_visible"):
                return Person(user_id, member=False)
            raise

    def _read_person(self, user: dict[str, Any]) -> Person:
        guest = user.get("is_restricted") or user.get("is_ultra_restricted")
        # `is_stranger` misses some outsiders. In an Enterprise Grid a member's `team_id` can be a sister workspace's.
        teams = [user.get("team_id"), *(user.get("enterprise_user") or {}).get("teams", [])]
        email = user.get("profile", {}).get("email")
        return Person(
            id=user["id"],
            email=email.lower() if email else None,
            active=not (user.get("deleted") or user.get("is_bot")),
            member=not guest and not user.get("is_stranger") and self.me.team_id in teams,
        )

    async def _person_with_email(self, email: str) -> Person | None:
        try:
            return self._read_person((await self._slack.call("users.lookupByEmail", email=email))["user"])
        except SlackRefused as error:
            if error.code == "users_not_found":
                return None
            raise

    async def _all_groups(self) -> dict[str, Group]:
        try:
            listed = (await self._slack.call("usergroups.list", include_users=True))["usergroups"]
        except SlackRefused as error:
            if error.code not in ("paid_teams_only", "plan_upgrade_required", "missing_scope"):
                raise
            log.error("user groups cannot be read, so they count as empty", error=str(error))
            return {}
        return {
            name: Group(group["id"], frozenset(group.get("users", ())))
            for group in listed
            for name in (group["id"], f"@{group['handle'].lower()}")
        }

    async def _direct_channel(self, user_id: str) -> str:
        return str((await self._slack.call_with_retries("conversations.open", users=user_id))["channel"]["id"])

    async def _channels_of(self, user_id: str | None, urgency: Urgency = Urgency.DECISION) -> dict[str, Channel]:
        kinds = "public_channel,private_channel,im"
        pages = self._slack.pages("users.conversations", urgency, user=user_id, types=kinds, limit=999)
        return {
            each["id"]: Channel(
                id=each["id"],
                name=each.get("name") and f"#{each['name'].lower()}",
                public=not (each.get("is_private") or each.get("is_im")),
            )
            async for page in pages
            for each in page["channels"]
        }
