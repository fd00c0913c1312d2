"""One Airflow's login, discovery and HTTP, which every source shares."""

from hitl_slack_bot.sources.airflow.client import AirflowClient, Permission
from hitl_slack_bot.sources.airflow.credentials import (
    Credentials,
    FixedToken,
    Password,
    PasswordFiles,
    TokenCommand,
    TokenFile,
)
from hitl_slack_bot.sources.airflow.discovery import Server
from hitl_slack_bot.sources.airflow.errors import (
    AirflowError,
    AirflowMisconfigured,
    AirflowUnavailable,
    AnswerRefused,
    AnswerUncertain,
)

__all__ = [
    "AirflowClient",
    "AirflowError",
    "AirflowMisconfigured",
    "AirflowUnavailable",
    "AnswerRefused",
    "AnswerUncertain",
    "Credentials",
    "FixedToken",
    "Password",
    "PasswordFiles",
    "Permission",
    "Server",
    "TokenCommand",
    "TokenFile",
]
