"""Where requests come from. Nothing outside this package knows a REST path or an Airflow version."""
