"""What the measurements run on: Airflow, its rows, the sandbox and the processes."""
