"""A request's params as fields, and the checks that keep a bad value from reaching Airflow."""

from hitl_slack_bot.core.form.answers import default_answer, problems, with_reason, without_unused
from hitl_slack_bot.core.form.fields import has_fields
from hitl_slack_bot.core.form.obstacles import obstacle

__all__ = ["default_answer", "has_fields", "obstacle", "problems", "with_reason", "without_unused"]
