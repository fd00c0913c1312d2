"""A request's Markdown body as Slack blocks in which nothing acts as a mention or a disguised link."""

from hitl_slack_bot.slack.markdown.fitting import markdown_blocks

__all__ = ["markdown_blocks"]
