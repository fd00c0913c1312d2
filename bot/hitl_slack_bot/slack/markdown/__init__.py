"""A request's Markdown body as Slack blocks in which text stays text."""

from hitl_slack_bot.slack.markdown.fitting import markdown_blocks

__all__ = ["markdown_blocks"]
