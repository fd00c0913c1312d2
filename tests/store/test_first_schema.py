import json

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData

from hitl_slack_bot.store.database import _MIGRATIONS, Database
from tests.store import first_schema as first
from tests.store.records import audited


def restore(connection):
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS))
    command.upgrade(config, "0001")
    (as_they_were := MetaData()).reflect(connection)
    for name, rows in json.loads(first.DUMP.read_text()).items():
        unnumbered = [{column: value for column, value in row.items() if column != "seq"} for row in rows]
        connection.execute(as_they_were.tables[name].insert(), unnumbered)


async def test_a_database_written_at_the_first_migration_still_holds_everything(database_url, open_store):
    old = Database.at(database_url)
    async with old.engine.begin() as connection:
        await connection.run_sync(restore)
    await old.close()

    store = await open_store(database_url)
    assert await store.requests.get_all([each.key for each in first.REQUESTS]) == first.REQUESTS
    assert len(await store.requests.open()) == 2
    assert [len(await store.requests.due(300, ended=ended)) for ended in (False, True)] == [2, 1]
    assert [(await store.messages.get(each.id)).message for each in first.MESSAGES] == first.MESSAGES
    assert (await store.messages.get(first.WAITING.key)).ref == (await store.messages.get("group")).offer == first.REF
    assert await store.clicks.first(first.WAITING.key) == first.CLICK
    assert await store.clicks.confirm_batch(first.BATCH.id, "U1", 400)
    assert (await store.clicks.first("x")).place == first.BATCH.place
    assert await audited(store, person="approver@example.com") == [first.RECORD]
    assert await store.facts() == {"channel:#approvals": "C1"}
    assert await store.lease.take("leader", await store.lease.heartbeat())
