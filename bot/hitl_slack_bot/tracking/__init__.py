"""Keeps stored requests in step with their source, and records every change to one."""
