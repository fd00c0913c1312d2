"""Guards answers, and lets the bot answer as a person. Every Airflow process loads this file, so it imports little."""

from typing import Any

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

_BOT_USERS = {name.strip() for name in (conf.get("hitl_slack", "bot_user", fallback="") or "").split(",")} - {""}


def middleware(app: Any) -> Any:
    from hitl_slack.guard.middleware import Guard
    from hitl_slack.middleware import AnswerAsPerson

    return AnswerAsPerson(Guard(app, _BOT_USERS), _BOT_USERS)


class HITLSlackPlugin(AirflowPlugin):
    name = "hitl_slack"
    fastapi_root_middlewares = [{"name": "hitl-slack", "middleware": middleware}] if _BOT_USERS else []
