"""A local stand-in for Slack, shared by the demo and the tests."""
