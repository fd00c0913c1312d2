"""Random histories of requests, clicks and faults over two replicas, with the promises checked once things settle.

HISTORIES and HISTORY_SEED in the environment make a longer or a different run.
"""

import asyncio
import itertools
import json
import math
import os
import re
import sys
from bisect import bisect
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest
import structlog
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from hitl_slack.rules import Part
from hitl_slack_bot.core import placement, policy, votes
from hitl_slack_bot.core.question import fingerprint
from hitl_slack_bot.core.request import THREAD_CARDS
from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.delivery import ownership, planning
from hitl_slack_bot.runtime.timing import Timing
from hitl_slack_bot.slack.actions import mark_of, marked, tag_of
from hitl_slack_demo.sandbox import NotAcknowledged, Refused, ReplyDropped
from tests.support import virtual_time
from tests.support.fake_airflow import VERSIONS, WAITING, notifier, param
from tests.support.requests import a_card, a_request
from tests.support.strategies import MARKUP
from tests.support.world import MANAGERS, World

# Slower polls than the real ones, which leaves more room for races and less idle work to simulate.
TIMING = Timing(watch=3, sweep=30, clicks=3, due=4, patrol=4, lease=24)
PAY = Route(dags=("pay",), channel="#deploys", approvers=MANAGERS.approvers, approvals=2)
PII = Route(tags=("pii",), channel="#finance", approvers=MANAGERS.approvers, link_only=True)
REPORT = replace(MANAGERS, dags=("report",))
PAY_ROUTES = [
    (PAY,),
    (replace(PAY, channel="#finance"),),
    (replace(PAY, link_only=True),),
    (replace(PAY, approvals=1),),
    (
        replace(
            PAY,
            sign_off=(Part("First", ("U0APPROVER",)), Part("Then", MANAGERS.approvers)),
            approvers=None,
            in_order=True,
        ),
    ),
    (),
]
SECRET = "The salaries"
APPROVERS = {"U0APPROVER", "U0SECOND"}
CHANNELS = ("#approvals", "#deploys", "#finance")
ANSWERING = {"Approve", "Reject", "Approve too", "Withdraw my vote", "Approve all"}

some = st.integers(0, 5)
# From the middle of one call to past a lease.
pauses = st.sampled_from([0, 0.03, 0.07, 1, 4, 12, 30])


def attempt_of(message):
    return (tag := tag_of(message)) and tag.attempt


class Timeline:
    """A setting's values over time. The bot may act on one for a while after it has changed."""

    def __init__(self, value):
        self.changes = [(0, value)]

    def set(self, at, value):
        self.changes.append((at, value))

    def around(self, at, lag):
        ends = [since for since, _ in self.changes[1:]] + [math.inf]
        return [value for (since, value), end in zip(self.changes, ends, strict=True) if since <= at < end + lag]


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
        self.troubled = False
        self.approved_in_airflow = 0
        self.backup = None
        self.withdrawals = []
        self.votes = []
        self.restored_at = []
        self.routes = Timeline((PII, PAY, REPORT))
        self.tags = Timeline(())
        self.group = Timeline(APPROVERS)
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
            self.world = await World(PII, PAY, REPORT, version=version, answer_as=mode, timing=TIMING).__aenter__()
            self.foreign = self.post_foreign_card()
            await self.world.start()
            await self.world.start()

        self.run(begin())
        self.ask(kind, kind % 2, None, 4)

    def post_foreign_card(self):
        """As the bot of another Airflow at the same address leaves it."""
        card = replace(a_card(a_request()), owner=fingerprint(self.world.airflow_url)[:8] + "another")
        content = card.layouts()[0]()
        content = content | {"channel": "#approvals", "blocks": marked(content["blocks"], card.request.key)}
        self.world.slack.call("chat.postMessage", content, self.world.slack.app.bot_token)
        return self.world.messages()[0]

    @rule(kind=some, with_notifier=st.booleans(), timeout=st.sampled_from([None, None, 14, 40]), then=pauses)
    def ask(self, kind, with_notifier, timeout, then):
        asked = [
            {},
            {"dag_id": "pay", "body": SECRET},
            {"params": {"rows": param(1, type="integer", minimum=1)}},
            {"defaults": ["Reject"], "body": MARKUP},
            {"run_id": "mapped", "map_index": len(self.tasks)},
            {"dag_id": "pay", "body": SECRET, "run_id": "mapped", "map_index": 17 + len(self.tasks)},
        ][kind]
        channel = None if kind in (1, 5) else "#approvals"
        handoff = None
        if with_notifier:
            posts = channel and kind != 4 and not self.world.slack.channel(channel).archived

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
        every = [each for message in top if message is not self.foreign for each in (message, *message.replies)]
        return [each for each in every if "Open in Airflow" in each.buttons]

    @rule(
        who=st.lists(st.sampled_from(["approver", "second", "viewer"]), min_size=1, max_size=3), which=some, then=pauses
    )
    def click(self, who, which, then):
        self.seen = [card.copy() for card in self.cards() if ANSWERING & set(card.buttons)] + self.seen[:3]
        if self.seen:
            card = self.seen[which % len(self.seen)]
            self.run(self.click_together([getattr(self.world, name) for name in dict.fromkeys(who)], card, which), then)

    @rule(which=some, who=st.sampled_from(["approver", "second"]), withdraws=st.booleans(), then=pauses)
    def vote(self, which, who, withdraws, then):
        """Random clicks seldom get as far as a second vote or a withdrawal."""
        cards = [card for card in self.cards() if "pay ›" in card.text and ANSWERING & set(card.buttons)]
        if not cards:
            return self.ask(1, False, None, 12)
        card, person = cards[which % len(cards)], getattr(self.world, who)
        withdraws = withdraws and "Withdraw my vote" in card.buttons
        self.run(self.press(person, card, "Withdraw my vote" if withdraws else card.buttons[0]), 0.5)
        if card.buttons[0] == "Approve all":
            self.submit_open_forms("5", 0)
        return self.run(None, then)

    async def click_together(self, people, card, which):
        labels = [label for label in card.buttons if label in ANSWERING]
        await asyncio.gather(
            *(self.press(person, card, labels[(which + n) // 4 % len(labels)]) for n, person in enumerate(people))
        )

    async def press(self, person, card, label):
        attempt = attempt_of(card.as_json())
        covered = [task.id for task in self.tasks if task.path.map_index >= 0] if label == "Approve all" else []
        self.clicked.update((person.id, each) for each in [attempt.id, *covered])
        self.world.slack.modals[person.id].clear()
        answers_at_once = "choose:" in json.dumps(card.blocks) and label in ("Approve", "Reject")
        if label != "Withdraw my vote":
            self.votes.append((person.id, attempt.id, self.world.now()))
        with suppress(NotAcknowledged, Refused):
            await person.click(card, label)
            self.acknowledged[person.id] += answers_at_once
            if label == "Withdraw my vote":
                self.withdrawals.append((person.id, attempt.id, self.world.now()))

    @rule(rows=st.sampled_from(["5", "7"]), then=pauses)
    def submit_open_forms(self, rows, then):
        async def submit():
            for person in (self.world.approver, self.world.second, self.world.viewer):
                if person.modal and person.modal.definition.get("submit"):
                    self.votes += [(person.id, task.id, self.world.now()) for task in self.tasks]
                    with suppress(NotAcknowledged, Refused):
                        await person.submit({"rows": rows} if person.modal.inputs else {})

        self.run(submit(), then)

    @rule(pay=st.sampled_from(PAY_ROUTES), downtime=st.sampled_from([0, 0, 400]), then=pauses)
    def change_routes(self, pay, downtime, then):
        world = self.world
        for replica in world.living:
            replica.on_step = None
            replica.kill() if replica.stalled or downtime else self.run(replica.stop())
        self.run(None, downtime)
        world.routing = replace(world.routing, routes=(PII, *pay, REPORT))
        self.routes.set(world.now(), world.routing.routes)
        self.run(self.two_replicas(), then)

    @rule(
        what=st.sampled_from(["tags", "tags", "group", "clock"]),
        members=st.sampled_from([APPROVERS, {"U0SECOND"}, set()]),
        then=pauses,
    )
    def change_facts(self, what, members, then):
        world = self.world
        if what == "tags":
            world.airflow.tags["pay"] = () if world.airflow.tags.get("pay") else ("pii",)
            self.tags.set(world.now(), world.airflow.tags["pay"])
        elif what == "group":
            world.slack.set_group("release-managers", members, id="S0RELEASE")
            self.group.set(world.now(), members)
        else:
            world.clock_error = [15, -3_600, 3_600][len(members)]
        self.run(None, then)

    @rule(then=pauses)
    def back_up_or_restore(self, then):
        if self.backup is None:
            self.backup, self.backup_is_quiet = self.world.back_up(), self.nothing_is_pending()
            return
        if not (self.backup_is_quiet and self.nothing_is_pending()):
            # A withdrawal that no card shows yet, or a vote that the backup has yet to show, leaves no evidence.
            self.withdrawals.clear()
        self.database_was_lost = True
        self.run(self.world.restore(self.backup))
        self.restored_at.append(self.world.now())
        self.backup = None
        self.run(self.two_replicas(), then)

    @rule(
        which=some,
        what=st.sampled_from(["answer", "approve", "clear", "clear", "fail", "delete", "ask again"]),
        then=pauses,
    )
    def act_in_airflow(self, which, what, then):
        task = self.tasks[-1 - which % len(self.tasks)]
        if task.path not in self.world.airflow.tasks or task.state is None:
            return
        if what == "answer":
            task.answer_in_ui("Reject")
        elif what == "approve":
            if task.path.dag_id == "pay" and task.state in WAITING and task.answer_in_ui("Approve", user="root"):
                self.approved_in_airflow += 1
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
        self.troubled = True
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
            self.troubled = True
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
                self.check_what_was_shown()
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
        assert not self.wrong_cards(), "promises 1, 2 and 11: a card does not show what Airflow holds"
        pytest.fail("promise 8: it never settles")

    def nothing_is_pending(self):
        busy = (
            "SELECT (SELECT count(*) FROM hitl_slack_clicks) + (SELECT count(*) FROM hitl_slack_messages WHERE stale)"
        )
        return self.world.leader and not virtual_time.sqlite.execute(busy).fetchone()[0]

    def route_of(self, task):
        return self.world.routing.route_for(task.path.dag_id, "", self.world.airflow.tags[task.path.dag_id])

    def is_orphan(self, card):
        """After a lost database, cards are left alone unless Airflow can show that one of them was its own."""
        owners = str([*virtual_time.sqlite.execute("SELECT value FROM hitl_slack_facts WHERE name = 'owner'")])
        tag = tag_of(card.as_json())
        return tag and tag.owner not in owners and all(task.id != tag.attempt.id for task in self.waiting())

    def waiting(self):
        return [task for task in self.world.airflow.tasks.values() if task.state in WAITING and not task.answer]

    def wrong_cards(self):
        if not self.world.leader:
            return ["no leader"]
        every = [card for card in self.cards() if not self.is_orphan(card)]
        parents = [
            card for card in every if "request" in card.fallback.partition(":")[2] and attempt_of(card.as_json())
        ]
        cards = [card for card in every if "request" not in card.fallback.partition(":")[2]]
        live = Counter(attempt_of(card.as_json()).id for card in cards if attempt_of(card.as_json()))
        waiting = self.waiting()
        routed = [task for task in waiting if self.route_of(task)]
        due = Counter(task.id for task in routed if task.path.map_index < THREAD_CARDS)
        wrong = [] if due <= live <= Counter(task.id for task in waiting) else [("live", live, due)]
        wrong += [("stuck", card.text) for card in cards if re.search(r"sending the answer|(\d) of \1", card.text)]
        wrong += [("dead", card.text) for card in every if len(card.buttons) > 1 and not attempt_of(card.as_json())]
        marks = Counter(mark_of(card.as_json()) for card in cards + parents if "has moved" not in card.text)
        wrong += [("doubled", mark) for mark, number in marks.items() if number > 1]
        if (
            not any(t.path.map_index >= 0 for t in routed)
            <= bool(parents)
            <= any(t.path.map_index >= 0 for t in waiting)
        ):
            wrong.append(("parent", [card.text for card in parents]))
        for task in waiting:
            for card in cards:
                if SECRET in card.text and (attempt := attempt_of(card.as_json())) and attempt.id == task.id:
                    wrong += [] if self.allows(self.route_of(task), card.channel) else [("promise 11", card.text)]
        return wrong

    def allows(self, route, channel_id):
        return route and not route.link_only and self.world.slack.channel(route.channel).id == channel_id

    def pay_routes(self, at, tag_lag):
        return [
            Routing(routes).route_for("pay", "", tags)
            for routes in self.routes.around(at, 1)
            for tags in self.tags.around(at, tag_lag)
        ]

    def check(self):
        world = self.world
        patches = [patch for task in self.tasks for patch in task.patches]
        taken = [patch for patch in patches if patch.status == 200]
        approved = sum("Approved by" in card.text for card in self.cards())
        approvals = self.approved_in_airflow + sum(patch.body["chosen_options"] == ["Approve"] for patch in taken)
        assert approved <= approvals * (1 + len(self.restored_at)), "promise 2"
        questions = Counter((patch.attempt_id, patch.body.get("request_created_at")) for patch in taken)
        assert max(questions.values(), default=1) == 1, "promise 3"
        assert not {"early", "invalid"} & set(self.failures), "promise 4"
        for task in self.tasks:
            for patch in task.patches:
                self.check_answer(task, patch)
        audit = self.runner.run(world.audit())
        if not self.database_was_lost:
            settled = Counter(record.slack_user for record in audit)
            for user, clicks in self.acknowledged.items():
                assert settled[user] >= clicks, "promise 7"
        assert {each.who for each in world.slack.notifications} <= APPROVERS | {"U0VIEWER"}, "promise 10"
        assert self.troubled or all(record.result != "dropped" for record in audit), "promise 12: dropped"
        needs_two = all(route and route.approvals > 1 for route in self.pay_routes(world.now(), math.inf))
        for card in self.cards():
            assert not (needs_two and "Approved by root" in card.text) or "went round" in card.text, "promise 14"
        assert self.foreign.edits == 0 and self.foreign in world.messages(), "promise 13"
        assert not any(call.error in ("invalid_blocks", "invalid_arguments") for call in world.slack.calls)
        assert self.unexpected == []

    def check_answer(self, task, patch):
        users = set(patch.query["slack_user"].split(","))
        named = {"U0APPROVER"} if any(r and r.sign_off for r in self.pay_routes(patch.at, 20)) else set()
        assert users <= named.union(*self.group.around(patch.at, 40)), "promise 6"
        if task.path.dag_id == "pay":
            needed = [
                max(route.approvals, len(route.sign_off))
                for route in self.pay_routes(patch.at, 20)
                if route and not route.link_only
            ]
            is_rejection = patch.body["chosen_options"] == ["Reject"]
            assert needed and (is_rejection or len(users) >= min(needed)), "promise 6"
        if patch.status == 200 and patch.task_state in WAITING:
            assert all((user, patch.attempt_id) in self.clicked for user in users), "promise 5"
        for user, attempt, at in self.withdrawals:
            if user in users and attempt == patch.attempt_id and at < patch.at - 0.01:
                voted_again = any(vote[:2] == (user, attempt) and vote[2] >= at - 0.01 for vote in self.votes)
                assert voted_again or patch.body["chosen_options"] == ["Reject"], "promise 12: withdrawn"

    def check_what_was_shown(self):
        hid_it = {}
        for call in self.world.writes():
            blocks = call.params.get("blocks")
            if call.error or not blocks or not (mark := mark_of(call.params)):
                continue
            message = mark, call.params["channel"], bisect(self.restored_at, call.time)
            if SECRET not in json.dumps(blocks):
                hid_it[message] = True
                continue
            assert call.method == "chat.postMessage" or not hid_it.get(message), "promise 11: widened"
            hid_it[message] = False
            # A card is drawn by the tags as last read, and Airflow may have been down since.
            routes = self.pay_routes(call.time, math.inf)
            assert any(self.allows(route, call.params["channel"]) for route in routes), "promise 11: misplaced"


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


async def post_again_unseen(planner, message, *_):
    async with planner.transactions.connect() as connection:
        await planner.messages.change(connection, message.id, posting_since=None)


@pytest.mark.parametrize(
    ("owner", "name", "without", "broken"),
    [
        (policy, "_is_on", lambda *_: True, "promise 6"),
        (planning.Planner, "_find_post", post_again_unseen, "promises 1"),
        (Timing, "hold", property(lambda _: 0), "promise 4"),
        (placement, "wanted_target", lambda request, _: request.target, "promise.* 11"),
        (votes, "without", lambda request, _: request, "promise 12|promise 8"),
        (ownership.Ownership, "own", lambda _, tags: asyncio.sleep(0, set(tags)), "promise 13"),
    ],
)
def test_a_history_fails_without_a_safeguard(monkeypatch, owner, name, without, broken):
    monkeypatch.setattr(owner, name, without)
    with pytest.raises(AssertionError, match=broken):
        run_histories(300, phases=[Phase.generate])
