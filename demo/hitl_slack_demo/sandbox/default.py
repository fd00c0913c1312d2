"""The workspace of the demo and of most tests."""

from typing import Any

from .model import Person
from .workspace import Workspace

APPROVER = "U0APPROVER"
SECOND_APPROVER = "U0SECOND"
REQUESTER = "U0REQUESTER"
VIEWER = "U0VIEWER"
SECURITY = "U0SECURITY"
DEPUTY = "U0DEPUTY"
GUEST = "U0GUEST"
OUTSIDER = "U0OUTSIDER"


def default_workspace(**settings: Any) -> Workspace:
    """Takes the same arguments as `Workspace`."""
    workspace = Workspace(**settings)
    for person in (
        Person(APPROVER, "Approver", "approver@example.com"),
        Person(SECOND_APPROVER, "Second approver", "second-approver@example.com", time_zone="Europe/Berlin"),
        Person(REQUESTER, "Requester", "requester@example.com", time_zone="America/New_York"),
        Person(VIEWER, "Viewer", "viewer@example.com"),
        Person(SECURITY, "Security", "security@example.com"),
        Person(DEPUTY, "Deputy", "deputy@example.com"),
        Person(GUEST, "Guest", "guest@example.com", guest=True),
        Person(OUTSIDER, "Outsider", "outsider@example.org", outsider=True),
    ):
        workspace.add_person(person)
    workspace.set_group("release-managers", [APPROVER, SECOND_APPROVER], id="S0RELEASE")
    workspace.add_channel("approvals", id="C0APPROVALS")
    workspace.add_channel("deploys", id="C0DEPLOYS")
    finance = [APPROVER, SECOND_APPROVER, REQUESTER, SECURITY, DEPUTY, workspace.app.user_id]
    workspace.add_channel("finance", finance, private=True, id="C0FINANCE")
    return workspace
