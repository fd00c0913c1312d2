"""What stops a command, said in one line."""

from hitl_slack_bot.store.database import StoreError


class Problem(Exception):
    pass


def database_problem(error: StoreError) -> Problem:
    return Problem(f"HITL_SLACK_DATABASE_URL: the database cannot be used: {error}")
