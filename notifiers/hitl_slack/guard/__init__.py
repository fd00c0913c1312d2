"""Holds the rules about who must agree in Airflow's own UI and API. It runs in the API server."""
