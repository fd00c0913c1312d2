"""Lets the bot answer as the person who clicked. Every Airflow process loads this file, so it imports little."""

from typing import Any

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

_BOT_USER = (conf.get("hitl_slack", "bot_user", fallback="") or "").strip()


def answer_as_person(app: Any) -> Any:
    from hitl_slack.middleware import AnswerAsPerson

    return AnswerAsPerson(app, _BOT_USER)


class HITLSlackPlugin(AirflowPlugin):
    name = "hitl_slack"
    fastapi_root_middlewares = [{"name": "Answer as a person", "middleware": answer_as_person}] if _BOT_USER else []
