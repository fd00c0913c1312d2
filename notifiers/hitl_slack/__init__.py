"""What is installed in Airflow. The bot imports parts of it too, so Airflow is imported only on demand."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hitl_slack.checks import check_dag
    from hitl_slack.notifier import SlackHITLNotifier

__all__ = ["SlackHITLNotifier", "check_dag"]

_MODULES = {"SlackHITLNotifier": "hitl_slack.notifier", "check_dag": "hitl_slack.checks"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
