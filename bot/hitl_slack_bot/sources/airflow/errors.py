"""What can go wrong with Airflow, sorted by what the caller should do next."""

from hitl_slack_bot.core.errors import Outage


class AirflowError(Outage):
    """Its message is one line with the cause and the fix, and never holds a token, a body or a form value."""


class AirflowUnavailable(AirflowError):
    """Try again later. An answer was certainly not applied."""


class AirflowMisconfigured(AirflowError):
    """An operator has to change something. An answer was certainly not applied."""


class AnswerUncertain(AirflowError):
    """The answer may have been applied: read the request back, and do not send it again."""


class AnswerRefused(AirflowError):
    def __init__(self, status: int, reason: str, code: str | None = None) -> None:
        super().__init__(f"Airflow refused the answer (HTTP {status}): {reason}")
        self.status = status
        self.reason = reason
        self.code = code
        """One of `Permission.reason`'s codes, when the refusal is about who answered."""
