import asyncio

import pytest

from hitl_slack_bot.store.database import StoreError
from hitl_slack_bot.store.lease import LeaseLost, fence
from tests.store.records import request


async def test_of_replicas_that_saw_the_same_beat_one_takes_the_lease(database_url, open_store):
    stores = [await open_store(database_url) for _ in range(4)]
    seen = await stores[0].lease.heartbeat()
    taken = await asyncio.gather(*(each.lease.take(str(number), seen) for number, each in enumerate(stores)))
    assert (seen.holder, sum(taken)) == (None, 1)
    assert (await stores[0].lease.heartbeat()).holder == str(taken.index(True))


async def test_only_the_holder_renews_or_releases(store):
    lease = store.lease
    await lease.take("leader", await lease.heartbeat())
    seen = await lease.heartbeat()
    assert not await lease.renew("other")
    await lease.release("other")
    assert await lease.heartbeat() == seen
    assert await lease.renew("leader")
    assert not await lease.take("other", seen)
    await lease.release("leader")
    assert (await lease.heartbeat()).holder is None
    assert not await lease.renew("leader")


async def test_a_deposed_leader_changes_nothing(store):
    for holder in ("old", "new"):
        await store.lease.take(holder, await store.lease.heartbeat())
    with pytest.raises(LeaseLost):
        async with store.database.transaction() as connection:
            await store.requests.save(connection, request(), None)
            await fence(connection, "old")
    assert await store.requests.open() == {}


async def test_a_leader_that_stalls_in_a_transaction_loses_both_it_and_the_lease(postgres_url, open_store):
    stalled, other = await open_store(postgres_url), await open_store(postgres_url)
    await stalled.lease.take("stalled", await stalled.lease.heartbeat())
    with pytest.raises(StoreError):
        async with stalled.database.transaction() as connection:
            await fence(connection, "stalled")
            await stalled.requests.save(connection, request(), None)
            await other.lease.take("other", await other.lease.heartbeat())
    assert (await stalled.lease.heartbeat()).holder == "other"
    assert await other.requests.open() == {}
