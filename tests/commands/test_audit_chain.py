"""`audit --verify`, on a chain that has grown, been pruned, been restored or been tampered with."""

import asyncio
import json
import re
from hashlib import sha256

import pytest
from sqlalchemy import text

from hitl_slack_bot.commands.audit.verify import verify
from hitl_slack_bot.store import pruning
from hitl_slack_bot.store.database import Database, StoreError
from hitl_slack_bot.store.store import Store
from tests.commands.auditing import at, record, with_evidence
from tests.store.records import change
from tests.store.test_first_schema import restore

FIVE = [with_evidence(record(f"2027-01-0{day}", reason=f"day {day}"), f"body {day}") for day in range(1, 6)]
COPY = (
    "INSERT INTO hitl_slack_audit SELECT {}, at, dag_id, slack_user, email, airflow_user, result, batch, data, hash "
    "FROM hitl_slack_audit WHERE seq = {}"
)
SHIFT = "UPDATE hitl_slack_audit SET seq = -seq WHERE seq >= 3; UPDATE hitl_slack_audit SET seq = 1 - seq WHERE seq < 0"
TAMPERING = {
    "UPDATE hitl_slack_audit SET data = replace(data, 'Approve', 'Reject') WHERE seq > 2": "3 was altered",
    "UPDATE hitl_slack_audit SET data = 'not JSON' WHERE seq = 1": "1 was altered",
    "UPDATE hitl_slack_audit SET hash = '' WHERE seq = 1": "1 was altered",
    "UPDATE hitl_slack_audit SET email = 'other@example.com' WHERE seq = 2": "2 was altered: its columns",
    "UPDATE hitl_slack_audit SET at = at + 1 WHERE seq = 2": "2 was altered: its columns",
    "UPDATE hitl_slack_texts SET data = replace(data, 'body 4', 'body 9')": "4 names a text that was altered",
    "DELETE FROM hitl_slack_texts WHERE data LIKE '%body 2%'; DELETE FROM hitl_slack_audit WHERE seq = 4": "2 names",
    "DELETE FROM hitl_slack_audit WHERE seq = 1": "1 was removed",
    "DELETE FROM hitl_slack_audit WHERE seq = 3": "3 was removed",
    "DELETE FROM hitl_slack_audit WHERE seq > 3": "4 was removed",
    COPY.format(6, 1): "6 was inserted",
    COPY.format(0, 1): "0 was inserted",
    f"{SHIFT}; {COPY.format(3, 1)}": "3 was inserted",
}


async def run(store, statements):
    for statement in statements.split(";"):
        await store.database.write(text(statement))


async def prune(store, before):
    await store.prune(0, at(before), store.database.transaction)


def head_in(output):
    return re.search(r"head is (\S+)", output)[1]


@pytest.mark.parametrize(("statements", "says"), TAMPERING.items(), ids=TAMPERING.values())
async def test_the_first_record_that_was_tampered_with_is_named(statements, says, keep, audit):
    await run(await keep(*FIVE), statements)
    assert f"Record {says}" in await audit("--verify", exit_code=1)


@pytest.mark.parametrize(
    ("statement", "says"), [(COPY.format(9, 1), "9 was inserted"), ("DELETE FROM hitl_slack_audit", "1 was removed")]
)
async def test_tampering_does_not_stop_the_bot_and_later_records_do_not_hide_it(
    statement, says, keep, audit, database_url
):
    await run(await keep(*FIVE, url=database_url), statement)
    await keep(record(), url=database_url)
    assert f"Record {says}" in await audit("--verify", url=database_url, exit_code=1)


async def test_a_head_shows_a_chain_that_was_shortened_or_rewritten_or_restored(keep, audit):
    store = await keep(*FIVE[:3])
    backup = (await store.audit.span()).head
    await keep(*FIVE[3:])
    head = head_in(await audit("--verify", str(backup)))

    await run(store, "DELETE FROM hitl_slack_audit WHERE seq > 3")
    await store.database.write(text(f"UPDATE hitl_slack_chain SET head_seq = 3, head_hash = '{backup.hash}'"))
    assert "whole: 3 records" in await audit("--verify")
    assert "Record 4 is missing" in await audit("--verify", head, exit_code=1)

    await keep(record(), record(), record())
    assert "It holds the head that you gave" in await audit("--verify", str(backup))
    assert "Record 5 does not have the hash" in await audit("--verify", head, exit_code=1)


@pytest.mark.parametrize("head", ["", "5", "5:abc"])
async def test_what_is_not_a_head_is_refused(head, audit):
    assert "is not a head: copy" in await audit("--verify", head, exit_code=1)


async def test_the_hash_is_made_as_the_docs_say(keep):
    first, second = await (await keep(*FIVE[:2])).audit.rows_after(0)
    assert first.hash == sha256(first.data.encode()).hexdigest()
    assert second.hash == sha256((first.hash + second.data).encode()).hexdigest()


async def test_the_chain_holds_across_pruning_which_takes_the_texts_too(keep, audit, database_url, monkeypatch):
    monkeypatch.setattr(pruning, "_ROWS_AT_ONCE", 2)
    store = await keep(FIVE[0], url=database_url)
    early_head = head_in(await audit("--verify", url=database_url))
    await keep(*FIVE[1:], with_evidence(record("2027-01-01 12:00"), "recorded late"), url=database_url)
    head = head_in(await audit("--verify", url=database_url))

    await prune(store, "2027-01-04")
    assert "3 records.\nRecords up to 3 were pruned" in await audit("--verify", head, url=database_url)
    assert "too old" in await audit("--verify", early_head, url=database_url, exit_code=1)
    assert not any("body 1" in each for each in await store.audit.texts.all())

    await prune(store, "2028-01-01")
    assert (await store.audit.texts.all(), (await store.audit.aliases()).of("U0APPROVER")) == ([], {"U0APPROVER"})
    await keep(FIVE[0], url=database_url)
    assert "whole: 1 record." in await audit("--verify", head, url=database_url)


async def test_pruning_during_a_check_is_no_break(keep, monkeypatch):
    store = await keep(*FIVE)
    rows_after = store.audit.rows_after

    async def after_pruning(*arguments):
        await prune(store, "2027-01-03")
        return await rows_after(*arguments)

    monkeypatch.setattr(store.audit, "rows_after", after_pruning)
    assert "whole: 3 records" in await verify(store.audit, None)


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "pgbouncer"])
def test_replicas_that_write_together_make_one_chain(kind, request):
    url = request.getfixturevalue(f"{kind}_url")

    async def crowd():
        stores = [Store(Database.at(url)) for _ in range(3)]
        await stores[0].database.migrate()
        try:
            await asyncio.gather(*(change(store, store.audit.extend, [one]) for one in FIVE * 4 for store in stores))
            return await verify(stores[0].audit, None), await stores[0].audit.texts.all()
        finally:
            await asyncio.gather(*(store.database.close() for store in stores))

    findings, texts = asyncio.run(crowd())
    assert "whole: 60 records" in findings
    assert len(texts) == len(FIVE) + 1


async def test_a_record_that_is_rolled_back_leaves_no_gap(keep, audit, database_url):
    store = await keep(record(), url=database_url)
    with pytest.raises(StoreError):
        async with store.database.transaction() as connection:
            await store.audit.add(connection, record())
            await connection.execute(text("SELECT no_such_column"))
    await keep(record(), url=database_url)
    assert "whole: 2 records" in await audit("--verify", url=database_url)


async def test_the_first_releases_records_are_kept_and_marked(keep, audit, database_url):
    old = Database.at(database_url)
    async with old.engine.begin() as connection:
        await connection.run_sync(restore)
    before = await old.rows(text("SELECT data FROM hitl_slack_audit"))
    await old.close()
    assert "start this release's bot on it once" in await audit(url=database_url, exit_code=1)

    store = await keep(FIVE[0], url=database_url)
    assert await store.database.rows(text("SELECT data FROM hitl_slack_audit WHERE seq = 1")) == before
    assert [each["before_chain"] for each in json.loads(await audit("--full", url=database_url))] == [True, False]
    for arguments in (["--verify"], ["--format", "html"], []):
        assert (await audit(*arguments, url=database_url)).count("before the chain") == 1
    await prune(store, "2020-01-01")
    assert "before the chain" not in await audit("--verify", url=database_url)
