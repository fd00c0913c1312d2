"""What is installed in Airflow."""
