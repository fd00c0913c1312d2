"""What each Airflow's settings are called in the environment."""

import re

PREFIX = "HITL_SLACK_"
_NAMED = re.compile(rf"{PREFIX}AIRFLOW__(.*?)__(.*)")
_UNNAMED = re.compile(rf"\b(?:AIRFLOW_([A-Z][A-Z_]*)|{PREFIX}(ANSWER_AS))\b")


def variable(deployment: str, field: str) -> str:
    """An empty name is the Airflow at AIRFLOW_HOST."""
    if deployment:
        return f"{PREFIX}AIRFLOW__{deployment}__{field}".upper()
    return (PREFIX + field if field == "answer_as" else f"AIRFLOW_{field}").upper()


def split_variable(name: str) -> tuple[str, str] | None:
    """The deployment and the field, as written, in a variable of a named Airflow."""
    found = _NAMED.fullmatch(name)
    return (found[1].lower(), found[2].lower()) if found else None


def with_variables_of(deployment: str, advice: str) -> str:
    """Advice is written for the Airflow at AIRFLOW_HOST. This points it at another one's variables."""
    return _UNNAMED.sub(lambda found: variable(deployment, found[1] or found[2]), advice) if deployment else advice
