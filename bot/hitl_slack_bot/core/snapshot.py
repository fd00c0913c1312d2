"""What Airflow holds about one request at one moment."""

from datetime import datetime

from hitl_slack_bot.core.question import AirflowUser, Answer, Frozen, Question, fingerprint


class TaskPath(Frozen):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int = -1
    region: tuple[str, int] | None = None
    """Which pass of a looping task group, from Airflow 3.4."""


class Attempt(Frozen):
    """The identity of a request. The path alone is not: a clear or retry keeps it."""

    path: TaskPath
    id: str
    """The task instance's id."""
    created_at: str
    """Exactly as Airflow wrote it, because Airflow 3.4 compares it to the microsecond."""
    try_number: int

    @property
    def key(self) -> str:
        return fingerprint(self.id, self.created_at)

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.created_at)


class Response(Frozen):
    answer: Answer
    at: float
    by: AirflowUser | None
    """None when the timeout gave the defaults."""


class Snapshot(Frozen):
    """Holds no secret: a secret param's default is None, is cut from the text, and no values are kept beside one."""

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
    unreadable: bool = False
    """The attempt could be read but its question could not, so `question` is a placeholder."""


class Missing(Frozen):
    """Airflow itself says that there is no such request."""

    task_exists: bool


class Page(Frozen):
    snapshots: tuple[Snapshot, ...]
    total: int
