"""What became of a run after an answer: for how long that is followed, and how it is put into words."""

from dataclasses import dataclass

from hitl_slack_bot.core.request import Outcome, Request, RunStatus
from hitl_slack_bot.core.snapshot import TaskPath
from hitl_slack_bot.core.wording import shorten

_FAILURE_FOLLOWED_FOR = 7 * 86_400
_NEWS_FOR = 86_400
_TASK_SETTLES = 60
_NAME = 120
_SAYS = {
    "running": "is still running",
    "succeeded": "succeeded",
    "failed": "failed",
    # It does not say why: the request that was rejected may be in a channel that this reader cannot see.
    "rejected": "was stopped",
    "deleted": "was deleted",
}

RunId = tuple[str, str]
"""The DAG's id and the run's."""


@dataclass(frozen=True)
class RunDetails:
    failed: tuple[TaskPath, ...]
    """In the order in which they failed."""
    rejected: frozenset[TaskPath]
    attempts: frozenset[str]
    """The ids of the task instances that have asked, and have not been cleared since."""

    def explain(self, status: RunStatus) -> RunStatus:
        """Failing is one way for a task to take a Reject, so such a task is not a run's fault."""
        if status.state != "failed":
            return status
        first = next((task for task in self.failed if task not in self.rejected), None)
        return status.but(state="rejected") if self.failed and not first else status.but(failed_task=first)

    def told_already(self, asking: TaskPath, outcome: Outcome) -> tuple[str, ...]:
        """Those who answered in Slack get a note of their own when the asking task fails."""
        has_failed = outcome.task == "failed" or (outcome.task == "running" and asking in self.failed)
        return outcome.slack_users if has_failed else ()


def run_after(request: Request, outcome: Outcome) -> RunStatus | None:
    """Following starts when an answer is first seen, so requests that an earlier release closed are left alone."""
    if outcome.answer is None or outcome.task == "restarted" or request.question.is_rejected_by(outcome.answer.options):
        return None
    return request.run if request.outcome and request.outcome.answer else RunStatus()


def is_followed(run: RunStatus | None, now: float) -> bool:
    """A failed run is followed for a while longer, since someone may clear the task and let it finish."""
    if run is None or run.state in ("succeeded", "deleted"):
        return False
    return run.ended_at is None or now < run.ended_at + _FAILURE_FOLLOWED_FOR


def differs(stored: RunStatus | None, seen: RunStatus) -> bool:
    """A run that is deleted after it failed is still remembered as having failed."""
    if stored is None or (seen.state == "deleted" and stored.state != "running"):
        return False
    return ("failed" if stored.state == "rejected" else stored.state, stored.ended_at) != (seen.state, seen.ended_at)


def is_news(request: Request, now: float) -> bool:
    """Whether the run ended recently enough to be worth a message."""
    run = request.run
    return run is not None and run.ended_at is not None and now <= run.ended_at + _NEWS_FOR


def is_held_by_pause(request: Request) -> bool:
    return request.paused and (request.outcome is None or (request.run is not None and request.run.state == "running"))


def task_is_stalled(request: Request, now: float) -> bool:
    """An answered task does not resume while its DAG is paused, so there is no use in reading it."""
    return is_held_by_pause(request) and request.outcome is not None and now > request.outcome.at + _TASK_SETTLES


def task_to_name(request: Request, *, hidden: bool) -> TaskPath | None:
    """With `hidden` none, as a task's name can give away which branch was chosen. The asking task speaks for itself."""
    task = request.run.failed_task if request.run else None
    return None if hidden or task is None or task.task_id == request.path.task_id else task


def run_news(request: Request, *, hidden: bool) -> str:
    """What follows "The run", such as "failed at rollout"."""
    assert request.run
    if task := task_to_name(request, hidden=hidden):
        return f"failed at {shorten(task.task_id, _NAME)}{f' [{task.map_index}]' if task.map_index >= 0 else ''}"
    return _SAYS[request.run.state]


def run_name(request: Request) -> str:
    return f"run {shorten(request.path.run_id, _NAME)} of {shorten(request.path.dag_id, _NAME)}"
