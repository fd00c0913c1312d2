"""The Web API's methods, each with its scope, its rate limit and the tokens that it takes."""

from collections.abc import Callable
from dataclasses import dataclass

from ..model import App
from ..state import State
from ..validation.checks import Json
from . import apps, chat, conversations, users, views

TIER_2, TIER_3, TIER_4 = 20, 50, 100


@dataclass(frozen=True)
class Method:
    run: Callable[[State, App, Json], Json]
    per_minute: int | None
    scope: str | None = None
    tokens: tuple[str, ...] = ("xoxb-",)


# The scope of a call about conversations depends on their kind, so those methods check their own.
METHODS = {
    "auth.test": Method(apps.identify, None, tokens=("xoxb-", "xapp-")),
    "apps.connections.open": Method(apps.open_connection, None, tokens=("xapp-",)),
    "blocks.validate": Method(apps.validate, None, tokens=()),
    "chat.postMessage": Method(chat.post, 60, "chat:write"),
    "chat.postEphemeral": Method(chat.post_ephemeral, TIER_4, "chat:write"),
    "chat.update": Method(chat.update, TIER_3, "chat:write"),
    "chat.delete": Method(chat.delete, TIER_3, "chat:write"),
    "response_url": Method(chat.respond, None, tokens=()),
    "conversations.history": Method(conversations.history, TIER_3),
    "conversations.replies": Method(conversations.replies, TIER_3),
    "conversations.info": Method(conversations.info, TIER_3),
    "conversations.list": Method(conversations.list_all, TIER_2),
    "conversations.open": Method(conversations.open_direct, TIER_3, "im:write"),
    "users.conversations": Method(conversations.list_joined, TIER_2),
    "users.info": Method(users.info, TIER_4, "users:read"),
    "users.lookupByEmail": Method(users.look_up, TIER_3, "users:read.email"),
    "usergroups.list": Method(users.list_groups, TIER_2, "usergroups:read"),
    "views.open": Method(views.open_modal, TIER_4),
    "views.push": Method(views.push, TIER_4),
    "views.update": Method(views.update, TIER_4),
    "views.publish": Method(views.publish, TIER_4),
}
