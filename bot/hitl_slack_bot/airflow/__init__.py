"""Airflow's REST API, as the bot needs it."""

from hitl_slack_bot.airflow.client import AirflowClient, Permission
from hitl_slack_bot.airflow.credentials import Credentials, FixedToken, Password, TokenCommand, TokenFile
from hitl_slack_bot.airflow.discovery import Server
from hitl_slack_bot.airflow.errors import (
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
    "Permission",
    "Server",
    "TokenCommand",
    "TokenFile",
]
