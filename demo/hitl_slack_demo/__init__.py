"""The Slack sandbox, example DAGs and a local Airflow, shared by the demo and the tests."""
