"""The modal in which a person answers, and the values of an answer on a card."""

from hitl_slack_bot.slack.form.reading import FormErrors, read_form
from hitl_slack_bot.slack.form.summary import answer_blocks
from hitl_slack_bot.slack.form.view import form_view, suggest

__all__ = ["FormErrors", "answer_blocks", "form_view", "read_form", "suggest"]
