"""The review chat of the common-ai provider: `AgentOperator(enable_hitl_review=True)`."""
