"""What Airflow holds about one request at one moment."""

from datetime import datetime
from typing import Literal

from hitl_slack_bot.core.question import AirflowUser, Answer, Frozen, Question, fingerprint

UNKNOWN_STARTER = "another DAG"
"""Stands for the starter of a run that a person may be behind, where Airflow does not say who."""
UNKNOWN_RESPONDER = AirflowUser(id="", name="an unrecorded user")
"""The review chat does not record who answered."""

SourceKind = Literal["hitl", "review_chat"]


def key_suffix(deployment: str) -> str:
    # In a card's id, a dot ends the key.
    return f"@{deployment.replace('.', ':')}" if deployment else ""


def deployment_of(key: str) -> str:
    """Of a request's key, or of its card's id."""
    return key.partition(".")[0].partition("@")[2].replace(":", ".")


class TaskPath(Frozen):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int = -1
    region: tuple[str, int] | None = None
    """Which pass of a looping task group, from Airflow 3.4."""

    @property
    def is_addressable(self) -> bool:
        """Airflow's router decodes `%2F` before it matches a URL, so none can name a run whose id has a slash."""
        return "/" not in self.run_id


class Attempt(Frozen):
    """The identity of a request. The path alone is not: a clear or retry keeps it."""

    path: TaskPath
    id: str
    """The task instance's id."""
    created_at: str
    """Exactly as Airflow wrote it, because Airflow 3.4 compares it to the microsecond."""
    try_number: int
    deployment: str = ""
    """The name of the Airflow that asked. Empty for the one at AIRFLOW_HOST, whatever that is called."""
    kind: SourceKind = "hitl"

    @property
    def key(self) -> str:
        """A copy of an Airflow has the same ids, so the deployment is part of it."""
        return fingerprint(self.id, self.created_at) + key_suffix(self.deployment)

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.created_at)


class Response(Frozen):
    answer: Answer
    at: float
    by: AirflowUser | None
    """None when the timeout gave the defaults."""


class MaskedCopy(Frozen):
    """A text in which Airflow's masker has put `***` for each secret."""

    text: str
    truncated: bool = False


class Snapshot(Frozen):
    """A password param's default is None and is cut from the text, and no values are kept beside one.

    The secrets that Airflow masks are still in it, until `new_request` makes a request of it: never store or log one.
    """

    attempt: Attempt
    state: str | None
    waiting: bool
    """The task is in a waiting state and has no response."""
    question: Question
    digest: str = ""
    """`hitl_slack.handoff.question_digest` of what Airflow holds."""
    assignees: tuple[AirflowUser, ...] = ()
    response: Response | None = None
    ended_at: float | None = None
    map_label: str | None = None
    rendered_text: tuple[str, str] | None = None
    """This attempt's subject and body from `rendered_fields`, when they are there and whole."""
    rendered_prompt: str | None = None
    """The `prompt` in `rendered_fields`: masked, and truncated if long."""
    masked_copies: dict[str, MaskedCopy] | None = None
    """Those of the task's rendered fields that show a mask. None when Airflow sent no rendered fields."""
    asked_in_this_try: bool = False
    """The request was made after this try began, so it cannot be an earlier try's."""
    unreadable: bool = False
    """The attempt could be read but its question could not, so `question` is a placeholder."""


class Missing(Frozen):
    """Airflow itself says that there is no such request."""

    task_exists: bool


class Page(Frozen):
    snapshots: tuple[Snapshot, ...]
    total: int
