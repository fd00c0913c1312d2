"""Bolt listeners. Each reads the payload, calls one function and acknowledges."""
