"""A click's way to Airflow, in reading order: `receiver`, `queue`, `answerer`. `core/answering.py` picks each step."""
