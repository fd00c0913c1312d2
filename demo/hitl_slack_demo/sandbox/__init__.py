"""A local stand-in for Slack, shared by the demo and the tests."""

from .client import NotAcknowledged, Outcome
from .default import default_workspace
from .driver import Driver
from .forms import Refused
from .model import Channel, Group, Message, Person, View
from .server import Sandbox
from .traffic import ReplyDropped
from .workspace import Workspace

__all__ = [
    "Channel",
    "Driver",
    "Group",
    "Message",
    "NotAcknowledged",
    "Outcome",
    "Person",
    "Refused",
    "ReplyDropped",
    "Sandbox",
    "View",
    "Workspace",
    "default_workspace",
]
