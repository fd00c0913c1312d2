"""Every query, on SQLite and on PostgreSQL."""

import asyncio
from datetime import UTC, datetime

from hitl_slack_bot.core.audit import AuditRecord
from hitl_slack_bot.core.click import Batch, Place
from hitl_slack_bot.core.message import MessageRef, Note, Urgency
from hitl_slack_bot.core.question import Answer, Param, Question
from hitl_slack_bot.core.request import Vote
from hitl_slack_bot.store import audit, pruning
from tests.store.records import APPROVAL, audited, change, click, deliver_all, message, request, save

HERE, THERE = MessageRef(channel_id="C1", ts="1.000001"), MessageRef(channel_id="C1", ts="2.000001")


async def test_a_request_is_open_until_it_is_saved_as_ended(store):
    waiting, buttonless = request("a", seen_at=50), request("b", why_no_buttons="why")
    assert await store.requests.backlog("") == (0, None)
    await save(store, waiting, buttonless)

    created = datetime(2027, 1, 1, 9, 0, 0, 1, UTC)
    assert await store.requests.open() == {waiting.key: created, buttonless.key: created}
    assert await store.requests.backlog("") == (2, 50)
    assert await store.requests.get_all([buttonless.key, "unknown", waiting.key]) == [buttonless, waiting]
    first, second = sorted([waiting.key, buttonless.key])
    assert [await store.requests.open_after(key, 1) for key in ("", first, second)] == [[first], [second], []]

    await save(store, ended := request("a", ended=200))
    assert await store.requests.get(waiting.key) == ended
    assert list(await store.requests.open()) == [buttonless.key]
    assert await store.requests.get("unknown") is None


async def test_requests_come_due_in_order(store):
    for name, wake_at in (("later", 20.5), ("sooner", 10), ("future", 21), ("never", None)):
        await save(store, request(name), wake_at=wake_at)
    assert await store.requests.due(20.5, ended=False) == [request("sooner").key, request("later").key]
    assert [await store.requests.wake_at(request(name).key) for name in ("later", "never", "x")] == [20.5, None, None]


async def test_an_inbox_has_the_most_urgent_first_and_nothing_acted_on(store):
    timeless, late, soon = request("a"), request("b", deadline=900), request("c", deadline=800)
    voted, clicked = request("d", votes=(Vote(user="U12", identity="x"),)), request("e")
    await save(store, timeless, late, soon, voted, clicked, request("f", ended=1), request("g", why_no_buttons="why"))
    await store.clicks.add([click("c", clicked.key, "U12")])
    await store.messages.bind(soon.key, HERE)

    mine = await store.requests.candidates("U12", None)
    assert [each.key for each in mine] == [soon.key, late.key, timeless.key]
    assert (mine[0].target, mine[0].channel_id, mine[1].channel_id) == ("#approvals", "C1", None)
    assert len(await store.requests.candidates("U1", None)) == 5


async def test_a_mapped_task_is_counted_and_listed_by_index(store):
    done, hidden, ten = request("m", 0, ended=1), request("m", 1, why_no_buttons="why"), request("m", 10)
    two = request("m", 2, votes=(Vote(user="U1", identity="x"),))
    await save(store, ten, two, hidden, done, request("other"))
    requests, thread = store.requests, done.thread

    tally = await requests.tally(thread)
    assert tally.counts == {"approved": 1, "no_buttons": 1, "waiting": 2}
    assert await requests.alike(thread, tally.shape) == [two.key, ten.key]
    assert [each.key for each in await requests.candidates("U2", thread)] == [two.key, ten.key]
    assert await requests.voted_on("U1", thread) == [two.key]
    assert (await requests.sample_of(thread), await requests.sample_of("unknown")) == (two, None)
    assert await requests.any_open(thread)
    assert not await requests.any_open("unknown")

    await save(store, request("m", 11, question=Question(subject="Which?", options=("A", "B"))))
    assert (await requests.tally(thread)).shape is None


async def test_values_come_back_exactly(store):
    values = {
        "z": "a\0b\u2028😀",
        "big": -(10**40),
        "whole": 2.0,
        "tiny": 5e-324,
        "a": {"2": None, "1": [True, 1, 1.0]},
    }
    answer = Answer(options=("\0",), values=values)
    question = APPROVAL.model_copy(update={"subject": "\0", "params": (Param(key="\0", default=values),)})
    await save(store, saved := request(question=question, proposal=answer))
    await store.clicks.add([click("c", answer=answer)])
    await change(store, store.audit.add, AuditRecord(at=1, result="answered", values=values, reason="\0"))

    found = await store.requests.get(saved.key)
    [record] = await audited(store)
    copies = found.proposal.values, found.question.params[0].default, (await store.clicks.first("key")).answer.values
    assert {repr(each) for each in (*copies, record.values)} == {repr(values)}


async def test_a_message_stays_owed_when_it_changes_while_being_sent(store):
    messages = store.messages
    await change(store, messages.add, message("second"), Urgency.BACKLOG, 2)
    await change(store, messages.add, message("first"), Urgency.FRESH, 1)
    await change(store, messages.add, message("first", target="#repeat"), Urgency.FRESH, 3)
    assert await messages.queued() == [
        ("first", "#approvals", Urgency.FRESH),
        ("second", "#approvals", Urgency.BACKLOG),
    ]

    being_sent = await messages.get("first")
    await change(store, messages.touch, "first", Urgency.DECISION)
    await change(store, messages.settle, being_sent, "old")
    assert (await messages.queued())[0] == ("first", "#approvals", Urgency.DECISION)

    await messages.invalidate()
    assert (await messages.get("first")).digest is None
    await deliver_all(store)
    assert (await messages.count_queued(), (await messages.get("first")).digest) == (0, "digest")
    await messages.invalidate(["second"])
    assert [each.id for each in await messages.queued()] == ["second"]
    assert await messages.get("unknown") is None


async def test_a_spot_has_one_owner_and_a_message_one_ref(store):
    messages = store.messages
    for name in ("one", "two"):
        await change(store, messages.add, message(name), Urgency.FRESH, 1)
    await change(store, messages.change, "one", posting_since=5.5, offer=THERE.model_dump_json())
    before = await messages.get("one")
    assert (before.posting_since, before.offer, before.ref) == (5.5, THERE, None)

    tries = [("one", HERE), ("one", HERE), ("one", THERE), ("two", HERE), ("unknown", THERE)]
    assert [await messages.bind(*each) for each in tries] == [True, True, False, False, False]
    after = await messages.get("one")
    assert (after.ref, after.posting_since) == (HERE, None)
    assert (await messages.owner_of(HERE), await messages.owner_of(THERE)) == ("one", None)


async def test_a_message_found_in_slack_is_taken_back_once(store):
    await store.messages.found(message("lost"), HERE, 1, stale=False)
    await store.messages.found(message("lost"), THERE, 1, stale=True)
    await store.messages.found(message("intruder"), HERE, 1, stale=True)
    found = await store.messages.get("lost")
    assert (found.ref, found.stale, await store.messages.get("intruder")) == (HERE, False, None)


async def test_clicks_queue_in_order_and_no_number_is_used_twice(store):
    first, second = click("1"), click("2", user="U2")
    await store.clicks.add([first, second])
    await store.clicks.add([])
    pending = await store.clicks.pending()
    assert [(each.key, each.user) for each in pending] == [("key", "U1"), ("key", "U2")]
    for each in (first, second):
        assert await store.clicks.first("key") == each
        await change(store, store.clicks.remove, each)
    assert await store.clicks.first("key") is None
    await store.clicks.add([click("3")])
    assert (await store.clicks.pending())[0].seq > pending[-1].seq


async def test_a_batch_is_confirmed_once_and_finishes_with_its_last_click(store):
    clicks = store.clicks
    batch = Batch(id="b", user="U1", option=0, label="Approve", keys=("x", "y"), place=Place(), link="link")
    await clicks.offer_batch(batch, 1)
    assert await clicks.finished_batches() == []
    assert sum(await asyncio.gather(*(clicks.confirm_batch("b", "U1", 2) for _ in range(5)))) == 1
    assert not await clicks.confirm_batch("unknown", "U1", 2)
    assert [(each.key, each.batch) for each in await clicks.pending()] == [("x", "b"), ("y", "b")]
    for key in batch.keys:
        assert await clicks.finished_batches() == []
        await change(store, clicks.remove, await clicks.first(key))
    assert await clicks.finished_batches() == [batch]
    await change(store, clicks.remove_batch, batch)
    assert await clicks.finished_batches() == []


async def test_the_audit_is_searched_across_pages(store, monkeypatch):
    monkeypatch.setattr(audit, "_PAGE", 2)
    one, two, three, four = records = [
        AuditRecord(at=1, result="voted", dag_id="a", slack_user="U1", email="approver@example.com"),
        AuditRecord(at=2, result="refused", dag_id="b", slack_user="U1", batch="batch"),
        AuditRecord(at=3, result="answered", dag_id="a", slack_user="U1", batch="batch"),
        AuditRecord(at=4, result="answered", dag_id="a", via="airflow", airflow_user="Admin"),
    ]
    for record in records:
        await change(store, store.audit.add, record)
    assert await audited(store) == records
    assert await audited(store, dag_id="a", since=3) == [three, four]
    assert await audited(store, before=3, person="u1") == [one, two]
    people = ("Approver@example.com", "admin", "%")
    assert [await audited(store, person=name) for name in people] == [[one, two, three], [four], []]
    assert await store.audit.of_batch("batch") == [two, three]
    assert [await store.audit.decisions_of("U1", limit) for limit in (1, 5)] == [[three], [three, one]]


async def test_a_fact_is_replaced(store):
    for value in ("C1", "C2"):
        await change(store, store.remember, "channel:#approvals", value)
    assert await store.facts() == {"channel:#approvals": "C2"}


async def test_pruning_takes_only_what_is_old_and_finished(store, monkeypatch):
    monkeypatch.setattr(pruning, "_REQUESTS_AT_ONCE", 1)
    old = [request("old", ended=200), request("whole", 0, ended=200), request("whole", 1, ended=200)]
    kept = [request("open"), request("recent", ended=600), request("half", 0, ended=200), request("half", 1)]
    await save(store, *old, *kept)
    notes = {"in old": (old[0].key, 900), "in open": (kept[0].key, 1), "old DM": (None, 1), "new DM": (None, 900)}
    for name, (parent, at) in notes.items():
        note = message(name, kind="note", parent=parent, note=Note(text="x"))
        await change(store, store.messages.add, note, Urgency.FRESH, at)
    await deliver_all(store)
    await save(store, card_still_open := request("ended during an outage", ended=200))
    for name, at in (("stale", 1), ("fresh", 900)):
        batch = Batch(id=name, user="U1", option=0, label="", keys=("x",), place=Place(), link="")
        await store.clicks.offer_batch(batch, at)
        await change(store, store.audit.add, AuditRecord(at=at, result="answered"))

    await store.prune(500, None, store.database.transaction)
    everything = [*old, *kept, card_still_open]
    assert await store.requests.get_all([each.key for each in everything]) == [*kept, card_still_open]
    assert [bool(await store.messages.get(each.thread)) for each in everything] == [False] * 3 + [True] * 5
    assert [name for name in notes if await store.messages.get(name)] == ["in open", "new DM"]
    assert [await store.clicks.confirm_batch(name, "U1", 1) for name in ("stale", "fresh")] == [False, True]
    assert len(await audited(store)) == 2
    await store.prune(500, 500, store.database.transaction)
    assert [record.at for record in await audited(store)] == [900]
    await store.prune(40 * 86_400, None, store.database.transaction)
    assert (await store.requests.get(card_still_open.key), await store.messages.count_queued()) == (None, 0)
