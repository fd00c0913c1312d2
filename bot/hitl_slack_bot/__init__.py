"""The bot that keeps Slack in step with Airflow."""
