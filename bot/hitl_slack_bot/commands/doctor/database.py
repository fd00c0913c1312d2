"""Whether the bot could use its database."""

from hitl_slack_bot.commands.doctor.finding import Finding, failed, passed, unknown
from hitl_slack_bot.commands.problem import database_problem
from hitl_slack_bot.store.database import SCHEMA, Database, StoreError
from hitl_slack_bot.store.store import Store


async def check_database(url: str | None) -> tuple[list[Finding], dict[str, str]]:
    """Also gives what the bot remembers there."""
    if url is None:
        return [unknown("Database", "not checked until the settings are right")], {}
    try:
        database = Database.at(url)
        try:
            await database.check_writable()
            schema = await database.schema()
            facts = await Store(database).facts() if schema == SCHEMA else {}
        finally:
            await database.close()
    except StoreError as error:
        return [failed("Database", database_problem(error))], {}
    states = {None: "the bot sets it up when it first starts", SCHEMA: "its tables are up to date"}
    state = states.get(schema, "the bot upgrades it when it starts")
    return [passed("Database", f"{database.file or 'PostgreSQL'} can be written, and {state}")], facts
