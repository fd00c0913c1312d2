"""Measures the bot beside its alternatives: `python -m benchmarks --help`."""
