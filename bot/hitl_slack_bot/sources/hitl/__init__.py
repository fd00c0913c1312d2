"""Airflow's HITL details, as a source of requests."""
