"""What each `hitl-slack` command does."""
