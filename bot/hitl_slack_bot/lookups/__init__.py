"""Fetches the facts that the core's decisions need."""
