"""Airflow's REST API, on the paths that its OpenAPI document gives."""
