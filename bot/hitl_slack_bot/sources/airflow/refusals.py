"""What a reply other than success means for an answer, or for a call through the plugin."""

from hitl_slack.protocol import GUARD_REFUSED
from hitl_slack_bot.sources.airflow.errors import AirflowError, AirflowMisconfigured, AnswerRefused, AnswerUncertain
from hitl_slack_bot.sources.airflow.http import Reply

_ABOUT_THE_PERSON = {
    "unknown_user": "no Airflow user matches this person",
    "inactive_user": "this person's Airflow user is deactivated",
    "ambiguous_user": "more than one Airflow user matches this person",
    "no_permission": "this person's Airflow role may not answer requests of this DAG",
    "not_assigned": "the request is assigned to someone else",
}
_ABOUT_THE_REQUEST = {
    404: "the request no longer exists",
    409: "the request was already answered or is no longer waiting",
}


def plugin_missing() -> AirflowMisconfigured:
    return AirflowMisconfigured(
        "Airflow's API server does not run the hitl_slack plugin: install airflow-hitl-slack there, "
        "set AIRFLOW__HITL_SLACK__BOT_USER to the bot's account, and restart it"
    )


def plugin_unwilling(reply: Reply) -> AirflowMisconfigured:
    message = " ".join(str(reply.detail.get("message")).split())
    return AirflowMisconfigured(f"Airflow's hitl_slack plugin refuses the bot ({reply.plugin_refusal}): {message}")


def uncertain(cause: str) -> AnswerUncertain:
    return AnswerUncertain(f"Airflow may or may not have taken the answer ({cause}): read the request to find out")


def answer_failure(reply: Reply, *, as_person: bool) -> AirflowError:
    if reply.status >= 500 or reply.status < 300:
        return uncertain(f"HTTP {reply.status} and no confirmation")
    if reply.status < 400 or reply.status in (405, 408, 429) or reply.detail is None:
        return reply.unavailable("take an answer")
    if reply.status == 404 and not reply.is_missing:
        return reply.unavailable("take an answer")
    if as_person and not reply.from_plugin:
        return plugin_missing()
    if reply.status == GUARD_REFUSED:
        return AirflowMisconfigured(
            "Airflow's guard does not know the bot's account: name it in AIRFLOW__HITL_SLACK__BOT_USER there"
        )
    if reply.plugin_refusal and reply.plugin_refusal not in _ABOUT_THE_PERSON:
        return plugin_unwilling(reply)
    if reply.status != 403:
        return AnswerRefused(reply.status, _ABOUT_THE_REQUEST.get(reply.status, "the choice or a value is not valid"))
    code = reply.plugin_refusal or ("not_assigned" if reply.is_not_assigned else "no_permission")
    if code == "no_permission" and not as_person:
        return AnswerRefused(403, "the bot's Airflow account may not answer requests of this DAG", code)
    return AnswerRefused(403, _ABOUT_THE_PERSON[code], code)
