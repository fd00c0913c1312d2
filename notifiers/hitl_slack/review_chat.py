"""The names in the common-ai provider's review chat, which the bot and the plugin both use."""

PREFIX = "/hitl-review"
SESSION_KEY = "airflow_hitl_review_agent_session"

ASK_FOR_CHANGES = "Ask for changes…"
ACTIONS = {"Approve": "approve", "Reject": "reject", ASK_FOR_CHANGES: "feedback"}
"""Each option, and the last segment of the path that gives it."""
