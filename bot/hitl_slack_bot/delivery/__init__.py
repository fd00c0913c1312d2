"""Makes Slack show what the store says that it should."""
