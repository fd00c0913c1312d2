"""Says on each card what came of its answer, and whether its DAG is paused."""
