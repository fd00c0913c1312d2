"""Random histories of requests, clicks and faults over two replicas, with the promises checked once things settle.

HISTORIES and HISTORY_SEED in the environment make a longer or a different run.
"""

import asyncio
import itertools
import json
import os
import sys
from collections import Counter
from contextlib import suppress

import pytest
import structlog
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from hitl_slack_bot.core import policy
from hitl_slack_bot.core.routes import Route
from hitl_slack_bot.leader import delivery
from hitl_slack_bot.service.bot import Timing
from hitl_slack_bot.slack.actions import attempt_of, mark_of
from hitl_slack_demo.sandbox import NotAcknowledged, Refused, ReplyDropped
from tests.support import virtual_time
from tests.support.fake_airflow import VERSIONS, WAITING, notifier, param
from tests.support.strategies import MARKUP
from tests.support.world import MANAGERS, World

# Slower polls than the real ones, which leaves more room for races and less idle work to simulate.
TIMING = Timing(watch=3, sweep=30, clicks=3, due=4, patrol=4, lease=24)
ROUTES = (Route(dags=("pay",), channel="#deploys", approvers=MANAGERS.approvers, approvals=2), MANAGERS)
APPROVERS = {"U0APPROVER", "U0SECOND"}
CHANNELS = ("#approvals", "#deploys")
ANSWERING = {"Approve", "Reject", "Approve too", "Withdraw my vote", "Approve all"}

some = st.integers(0, 5)
# From the middle of one call to past a lease.
pauses = st.sampled_from([0, 0.03, 0.07, 1, 4, 12, 30])


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner = asyncio.Runner(loop_factory=virtual_time.VirtualLoop)
        self.world = None
        self.tasks = []
        self.seen = []
        self.clicked = set()
        self.acknowledged = Counter()
        self.failures = []
        self.database_was_lost = False
        self.unexpected.clear()

    def run(self, work, then=0):
        async def and_pause():
            if work:
                await work
            await asyncio.sleep(then)

        self.runner.run(and_pause())
        self.failures += [task.failure for task in self.tasks if task.state]

    @initialize(version=st.sampled_from(VERSIONS), mode=st.sampled_from(["bot", "person"]), kind=some)
    def start(self, version, mode, kind):
        async def begin():
            self.world = await World(*ROUTES, version=version, answer_as=mode, timing=TIMING).__aenter__()
            await self.world.start()
            await self.world.start()

        self.run(begin())
        self.ask(kind, kind % 2, None, 4)

    @rule(kind=some, with_notifier=st.booleans(), timeout=st.sampled_from([None, None, 14, 40]), then=pauses)
    def ask(self, kind, with_notifier, timeout, then):
        asked = [
            {},
            {"dag_id": "pay"},
            {"params": {"rows": param(1, type="integer", minimum=1)}},
            {"defaults": ["Reject"], "body": MARKUP},
            {"run_id": "mapped", "map_index": len(self.tasks)},
            {},
        ][kind]
        channel = "#deploys" if kind == 1 else "#approvals"
        handoff = None
        if with_notifier:
            posts = kind != 4 and not self.world.slack.channel(channel).archived

            def handoff(task):
                return notifier(channel, self.link_message(channel) if posts else None)(task)

        self.tasks.append(self.world.airflow.ask(timeout=timeout, handoff=handoff, **asked))
        self.run(None, then)

    def link_message(self, channel):
        # A fault that was meant for the bot can hit the notifier.
        with suppress(KeyError, ReplyDropped):
            return self.world.link_message(channel)

    def cards(self):
        top = [message for channel in CHANNELS for message in self.world.messages(channel)]
        return [each for message in top for each in (message, *message.replies) if "Open in Airflow" in each.buttons]

    @rule(
        who=st.lists(st.sampled_from(["approver", "second", "viewer"]), min_size=1, max_size=3), which=some, then=pauses
    )
    def click(self, who, which, then):
        self.seen = [card.copy() for card in self.cards() if ANSWERING & set(card.buttons)] + self.seen[:3]
        if self.seen:
            card = self.seen[which % len(self.seen)]
            self.run(self.click_together([getattr(self.world, name) for name in dict.fromkeys(who)], card, which), then)

    async def click_together(self, people, card, which):
        async def click(number, person):
            labels = [label for label in card.buttons if label in ANSWERING]
            label = labels[(which + number) // 4 % len(labels)]
            attempt = attempt_of(card.as_json())
            covered = [task.id for task in self.tasks if task.path.map_index >= 0] if label == "Approve all" else []
            self.clicked.update((person.id, each) for each in [attempt.id, *covered])
            self.world.slack.modals[person.id].clear()
            with suppress(NotAcknowledged, Refused):
                await person.click(card, label)
                if "choose:" in json.dumps(card.blocks) and label in ("Approve", "Reject"):
                    self.acknowledged[person.id] += 1

        await asyncio.gather(*itertools.starmap(click, enumerate(people)))

    @rule(rows=st.sampled_from(["5", "7"]), then=pauses)
    def submit_open_forms(self, rows, then):
        async def submit():
            for person in (self.world.approver, self.world.second, self.world.viewer):
                if person.modal and person.modal.definition.get("submit"):
                    with suppress(NotAcknowledged, Refused):
                        await person.submit({"rows": rows} if person.modal.inputs else {})

        self.run(submit(), then)

    @rule(which=some, what=st.sampled_from(["answer", "clear", "clear", "fail", "delete", "ask again"]), then=pauses)
    def act_in_airflow(self, which, what, then):
        task = self.tasks[-1 - which % len(self.tasks)]
        if task.path not in self.world.airflow.tasks or task.state is None:
            return
        if what == "answer":
            task.answer_in_ui("Reject")
        elif what == "clear":
            task.clear(start=False)
            # The scheduler and a worker take seconds to bring a cleared task back to its question.
            self.world.loop.call_later(4, task.start)
        elif what == "ask again":
            if self.world.airflow.release >= (3, 4) and task.answer:
                task.ask_again(subject="And now?")
        else:
            getattr(task, what)()
        self.run(None, then)

    @rule(leader=st.booleans(), after=st.integers(0, 14), how=st.sampled_from(["kill", "kill", "stall"]))
    def crash(self, leader, after, how):
        """Strikes a few effects from now, so that it lands in the middle of whatever comes next."""
        if not (living := self.world.living):
            return
        replica = (leader and self.world.leader) or living[0]
        steps = itertools.count()

        def strike(name):
            # A PATCH that is already on its way cannot be called back: docs/reliability.md states that limit.
            idle = name == "before query" or "get_hitl_details" in name
            if not idle and (how, name) != ("stall", "before update_hitl_detail") and next(steps) == after:
                getattr(replica, how)()

        replica.on_step = strike

    @rule(then=pauses)
    def revive(self, then):
        self.run(self.two_replicas(), then)

    async def two_replicas(self):
        for replica in self.world.living:
            replica.wake()
        while len(self.world.living) < 2 and not self.world.database_down:
            await self.world.start()

    @rule(
        method=st.sampled_from(["chat.postMessage", "chat.update", "conversations.history", "users.info"]),
        trouble=st.sampled_from(["lost reply", "lost reply", 429, 503]),
    )
    def trouble_slack(self, method, trouble):
        if trouble == "lost reply":
            self.world.slack.drop_reply(method)
        else:
            self.world.slack.fail(method, status=trouble, retry_after=3)

    @rule(
        trouble=st.sampled_from([("down", True), ("proxy_status", 502), ("delay", 2), ("lose_replies", 1), None]),
        then=pauses,
    )
    def trouble_airflow(self, trouble, then):
        self.mend_airflow()
        if trouble:
            setattr(self.world.airflow, *trouble)
        self.run(None, then)

    def mend_airflow(self):
        airflow = self.world.airflow
        airflow.down, airflow.proxy_status, airflow.delay, airflow.lose_replies = False, None, 0.02, 0

    @rule(what=st.sampled_from(["outage", "outage", "lost", "deleted card", "archived"]), then=pauses)
    def rarer_trouble(self, what, then):
        world = self.world
        if what == "outage":
            world.database_down = True
            self.run(None, then)
            world.database_down = False
        elif what == "lost":
            self.database_was_lost = True
            self.run(world.lose_database(), 1)
            self.run(self.two_replicas(), then)
        elif what == "archived":
            world.slack.archive("#approvals")
            self.run(None, then)
            world.slack.archive("#approvals", archived=False)
        elif plain := [card for card in self.cards() if not card.replies and "Approve" in card.buttons]:
            world.slack.delete_message(plain[0])

    def teardown(self):
        try:
            if self.world:
                self.settle()
                self.check()
        finally:
            if self.world:
                self.runner.run(self.world.__aexit__())
            self.runner.close()

    def settle(self):
        world = self.world
        self.mend_airflow()
        world.slack.faults.clear()
        for replica in world.living:
            replica.on_step = None
        self.run(self.two_replicas())
        for _ in range(30):
            writes = len(world.writes())
            self.run(None, 16)
            if len(world.writes()) == writes and self.nothing_is_pending() and not self.wrong_cards():
                return
        assert not self.wrong_cards(), "promises 1 and 2: a card does not show what Airflow holds"
        pytest.fail("promise 8: it never settles")

    def nothing_is_pending(self):
        busy = (
            "SELECT (SELECT count(*) FROM hitl_slack_clicks) + (SELECT count(*) FROM hitl_slack_messages WHERE stale)"
        )
        return self.world.leader and not virtual_time.sqlite.execute(busy).fetchone()[0]

    def wrong_cards(self):
        cards = [card for card in self.cards() if "request" not in card.fallback.partition(":")[2]]
        live = Counter(attempt_of(card.as_json()).id for card in cards if attempt_of(card.as_json()))
        waiting = [task for task in self.world.airflow.tasks.values() if task.state in WAITING and not task.answer]
        wrong = [] if live == Counter(task.id for task in waiting) else [("live", live)]
        wrong += [("stuck", card.text) for card in cards if "sending the answer" in card.text]
        wrong += [
            ("dead", card.text) for card in self.cards() if len(card.buttons) > 1 and not attempt_of(card.as_json())
        ]
        parents = [card for card in self.cards() if card not in cards and attempt_of(card.as_json())]
        marks = Counter(mark_of(card.as_json()) for card in cards + parents)
        wrong += [("doubled", mark) for mark, number in marks.items() if number > 1]
        if bool(parents) != any(task.path.map_index >= 0 for task in waiting):
            wrong.append(("parent", [card.text for card in parents]))
        return wrong

    def check(self):
        world = self.world
        patches = [patch for task in self.tasks for patch in task.patches]
        taken = [patch for patch in patches if patch.status == 200]
        approved = sum("Approved by" in card.text for card in self.cards())
        assert approved <= sum(patch.body["chosen_options"] == ["Approve"] for patch in taken), "promise 2"
        questions = Counter((patch.attempt_id, patch.body.get("request_created_at")) for patch in taken)
        assert max(questions.values(), default=1) == 1, "promise 3"
        assert not {"early", "invalid"} & set(self.failures), "promise 4"
        for task in self.tasks:
            for patch in task.patches:
                users = set(patch.query["slack_user"].split(","))
                needed = 2 if task.path.dag_id == "pay" and patch.body["chosen_options"] == ["Approve"] else 1
                assert users <= APPROVERS and len(users) == needed, "promise 6"
                if patch.status == 200 and patch.task_state in WAITING:
                    assert all((user, patch.attempt_id) in self.clicked for user in users), "promise 5"
        if not self.database_was_lost:
            settled = Counter(record.slack_user for record in self.runner.run(world.audit()))
            for user, clicks in self.acknowledged.items():
                assert settled[user] >= clicks, "promise 7"
        assert {each.who for each in world.slack.notifications} <= APPROVERS | {"U0VIEWER"}, "promise 10"
        assert not any(call.error in ("invalid_blocks", "invalid_arguments") for call in world.slack.calls)
        assert self.unexpected == []


def run_histories(count, *, phases=(Phase.generate, Phase.shrink)):
    chosen = settings(
        max_examples=count,
        stateful_step_count=14,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        phases=phases,
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(seed(int(os.environ.get("HISTORY_SEED", 0)))(Histories), settings=chosen)


@pytest.fixture(autouse=True)
def unexpected_errors():
    """Collects logged exceptions, and drops the rest of the log, which would be most of the run time."""

    def collect(_logger, _level, event):
        if event.get("exc_info"):
            Histories.unexpected.append(repr(sys.exception()))
        raise structlog.DropEvent

    Histories.unexpected = []
    structlog.configure(processors=[collect])
    yield
    structlog.reset_defaults()


@pytest.mark.timeout(0)
def test_the_promises_hold_in_any_history():
    run_histories(int(os.environ.get("HISTORIES", 100)))


@pytest.mark.parametrize(
    ("owner", "name", "without", "broken"),
    [
        (policy, "_is_on", lambda *_: True, "promise 6"),
        (delivery.Deliverer, "_find_post", lambda self, found, *_: self._set(found, posting_since=None), "promises 1"),
        (Timing, "hold", property(lambda _: 0), "promise 4"),
    ],
)
def test_a_history_fails_without_a_safeguard(monkeypatch, owner, name, without, broken):
    monkeypatch.setattr(owner, name, without)
    with pytest.raises(AssertionError, match=broken):
        run_histories(300, phases=[Phase.generate])
