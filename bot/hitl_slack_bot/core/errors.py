"""The base of every failure that is to be expected."""


class Outage(Exception):
    """Airflow, Slack or the database failed, or the lease was lost. The message says all there is to say."""
