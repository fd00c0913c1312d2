"""Whole bots, from Bolt's listeners to the store, between the sandbox and the fake Airflow, on a virtual clock.

@story(Route(channel="#approvals", approvers=("@release-managers",)))
async def test_it(world):
    task = world.airflow.ask()
    await world.approver.click(await world.card(), "Approve")
    await world.settle()
"""

import asyncio
import functools
import inspect
import json
import sqlite3
from contextlib import asynccontextmanager
from contextvars import ContextVar, copy_context
from copy import deepcopy
from dataclasses import replace

import aiohttp
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from hitl_slack_bot.app import App
from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.runtime.timing import Timing
from hitl_slack_bot.settings.routes_loader import RoutesLoader
from hitl_slack_bot.slack.api import SlackApi
from hitl_slack_bot.slack.directory import Directory
from hitl_slack_bot.sources.deployment import Deployment
from hitl_slack_bot.store.database import Database, StoreError
from hitl_slack_bot.store.store import Store
from hitl_slack_demo.sandbox import Driver, NotAcknowledged, ReplyDropped, default_workspace
from hitl_slack_demo.sandbox.default import APPROVER, GUEST, OUTSIDER, REQUESTER, SECOND_APPROVER, VIEWER
from tests.support import virtual_time
from tests.support.fake_airflow import HOST, FakeAirflow

START = 1_798_761_600.0
MANAGERS = Route(channel="#approvals", approvers=("@release-managers",))
# Only a click that another replica took waits for this poll, and at its real pace it would be most of a test's work.
TIMING = Timing(clicks=0.5)
SLOW = Timing(watch=30, sweep=120, clicks=30, due=10, patrol=120, lease=120, runs=120)
BY_ID = Route(channel="#approvals", approvers=(APPROVER, SECOND_APPROVER))
OPEN = ["Approve", "Reject", "Open in Airflow"]
WRITES = ("chat.postMessage", "chat.update", "chat.delete", "chat.postEphemeral")

_owner = ContextVar("replica")


class _Slack(AsyncWebClient):
    def __init__(self, replica):
        super().__init__(replica.world.slack.app.bot_token)
        self._replica = replica

    async def api_call(self, api_method, *, json=None, params=None):
        replica, workspace = self._replica, self._replica.world.slack
        await asyncio.sleep(workspace.delay)
        await replica.step(f"before {api_method}")
        try:
            status, headers, body = workspace.call(api_method, json or params or {}, self.token)
        except ReplyDropped:
            raise aiohttp.ServerDisconnectedError from None
        await replica.step(f"after {api_method}")
        reply = {"data": body, "headers": headers, "status_code": status}
        return AsyncSlackResponse(client=self, http_verb="POST", api_url=api_method, req_args={}, **reply).validate()


class _Database(Database):
    def __init__(self, replica):
        super().__init__(virtual_time.engine)
        self._replica = replica

    @asynccontextmanager
    async def _begin(self, engine):
        await self._replica.step("before query")
        if self._replica.world.database_down:
            raise StoreError("the database cannot be reached")
        changes = virtual_time.sqlite.total_changes
        async with super()._begin(engine) as connection:
            yield connection
        if virtual_time.sqlite.total_changes != changes:
            await self._replica.step("after commit")


class Replica:
    """`on_step` is called with the name of each effect's edge, such as "after chat.update", and may kill or stall."""

    def __init__(self, world):
        self.world = world
        self.alive = True
        self.on_step = None
        self.tasks = set()
        self._awake = asyncio.Event()
        self._awake.set()
        self._context = copy_context()
        self._context.run(_owner.set, self)

    async def start(self):
        await self._run(self._start())
        return self

    async def _start(self):
        world = self.world
        slack = SlackApi(_Slack(self), speed=1 if world.slack.rate_limits else 1_000)
        deployments = {"": Deployment(world.airflow.client().airflow, world.airflow_url)} | {
            name: Deployment(each.client(deployment=name).airflow, f"http://{name}.test")
            for name, each in world.others.items()
        }
        loader = world.routes_file and RoutesLoader(world.routes_file, replace(world.routing, routes=()))
        self.app = App(
            Store(_Database(self)),
            deployments,
            slack,
            await Directory.of(slack),
            deepcopy(world.routing) if loader is None else loader.load(),
            timing=world.timing,
            now=world.bots_clock,
            poll_routes=loader.poll if loader else lambda: None,
        )
        self.app.start()

    def _run(self, work):
        return self._context.run(asyncio.create_task, work)

    @property
    def leads(self):
        leadership = self.app.election.leadership
        return self.alive and leadership is not None and self.world.loop.time() < leadership.valid_until

    @property
    def stalled(self):
        return not self._awake.is_set()

    async def step(self, name):
        if self.on_step and self.alive:
            self.on_step(name)
        await self._awake.wait()
        if not self.alive:
            raise asyncio.CancelledError

    async def deliver(self, payload):
        dispatch = self._run(self.app.bolt.async_dispatch(AsyncBoltRequest(mode="socket_mode", body=payload)))
        await asyncio.wait([dispatch])
        if dispatch.cancelled() or dispatch.result().status != 200:
            raise NotAcknowledged("The bot died or failed before it acknowledged.")
        return json.loads(dispatch.result().body or "null")

    def kill(self):
        """Like `kill -9`: nothing that it does from now on reaches anything."""
        self.alive = False
        self._awake.set()
        for task in list(self.tasks):
            task.cancel()

    async def stop(self):
        await self._run(self.app.stop())
        self.kill()

    def stall(self):
        """Like SIGSTOP: each of its tasks stands still at the edge of its next effect."""
        self._awake.clear()

    def wake(self):
        self._awake.set()


class World:
    def __init__(
        self, *routes, version="3.3.2", answer_as="bot", people=None, rate_limits=False, timing=TIMING, provider=False
    ):
        self.loop = asyncio.get_running_loop()
        self._started = self.loop.time()
        self.routing = Routing(routes or (MANAGERS,), people or {}, answer_as)
        self.timing = timing
        self.slack = default_workspace(now=self.now, rate_limits=rate_limits, delay=0.02)
        self.airflow = self._new_airflow(version)
        self.airflow.provider = provider
        self.others = {}
        self.database_down = False
        self.clock_error = 0
        self.routes_file = None
        self.airflow_url = HOST
        self.replicas = []
        self._turn = 0
        everyone = (APPROVER, SECOND_APPROVER, REQUESTER, VIEWER, GUEST, OUTSIDER)
        self.approver, self.second, self.requester, self.viewer, self.guest, self.outsider = map(self.person, everyone)

    async def __aenter__(self):
        self.loop.set_task_factory(_owned_task)
        await virtual_time.empty_database()
        return self

    async def __aexit__(self, *_):
        tasks = [task for replica in self.replicas for task in replica.tasks]
        self.kill_all()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _new_airflow(self, version):
        airflow = FakeAirflow(version, self.now)
        airflow.delay = 0.02
        airflow.before_call = lambda call: self._airflow_step(f"before {call.operation}")
        airflow.after_call = lambda call: self._airflow_step(f"after {call.operation}")
        for name in ("second-approver", "requester"):
            airflow.add_user(name)
        return airflow

    def add_airflow(self, name, airflow=None, version="3.3.2", answer_as="bot", people=None):
        """Like `remove_airflow`, it takes effect at the next start."""
        self.others[name] = airflow or self._new_airflow(version)
        own = Routing(self.routing.routes, people or {}, answer_as, name)
        self.routing = replace(self.routing, others={**self.routing.others, name: own})
        return self.others[name]

    def remove_airflow(self, name):
        del self.others[name]
        self.routing = replace(self.routing, others={each: self.routing.others[each] for each in self.others})

    def now(self):
        return START + self.loop.time() - self._started

    def bots_clock(self):
        return self.now() + self.clock_error

    def person(self, user_id):
        return Driver(self.slack, user_id, self._deliver)

    async def start(self):
        self.replicas = [*self.living, replica := Replica(self)]
        return await replica.start()

    @property
    def living(self):
        return [replica for replica in self.replicas if replica.alive]

    @property
    def leader(self):
        return next((replica for replica in self.replicas if replica.leads), None)

    @property
    def store(self):
        return Store(Database(virtual_time.engine))

    def kill_all(self):
        for replica in self.replicas:
            replica.kill()

    async def restart(self, *routes):
        """A clean restart, with new routes if any are given."""
        for replica in self.living:
            await replica.stop()
        if routes:
            self.routing = replace(self.routing, routes=routes)
        return await self.start()

    async def lose_database(self):
        self.kill_all()
        await virtual_time.empty_database()

    def back_up(self):
        virtual_time.sqlite.backup(copy := sqlite3.connect(":memory:"))
        return copy

    async def take_over(self):
        """Starts a bot, and waits until the lease of a dead one has passed to it."""
        await self.start()
        await self.until(lambda: self.leader)

    async def restore(self, backup):
        """Leaves no bot running."""
        self.kill_all()
        await self.settle(1)
        backup.backup(virtual_time.sqlite)

    async def _deliver(self, _kind, payload):
        """Slack gives a click to any connection."""
        if not (living := self.living):
            raise NotAcknowledged("No bot is connected.")
        self._turn += 1
        return await living[self._turn % len(living)].deliver(payload)

    async def _airflow_step(self, name):
        if replica := _owner.get(None):
            await replica.step(name)

    async def until(self, condition, timeout=120, every=0.1):
        deadline = self.now() + timeout
        while not (result := condition()):
            assert self.now() < deadline, f"still not so after {timeout} s on the virtual clock"
            await asyncio.sleep(every)
        return result

    async def settle(self, seconds=30):
        """Lets virtual time pass."""
        await asyncio.sleep(seconds)

    def messages(self, channel="#approvals"):
        return self.slack.messages(channel)

    async def card(self, containing="", channel="#approvals"):
        """The newest of the bot's cards that holds this text, once there is one."""

        def newest():
            cards = [each for each in self.messages(channel) if "Open in Airflow" in each.buttons]
            return next((card for card in reversed(cards) if containing in card.text), None)

        return await self.until(newest)

    async def answerable_card(self, **asked):
        """A new task and its card, once the hold is over."""
        task = self.airflow.ask(**asked)
        card = await self.card(asked.get("subject", ""))
        await self.settle(11)
        return task, card

    async def vote(self, person, card, label="Approve", entries=None):
        await person.click(card, label)
        if entries is not None:
            await person.wait_for_modal()
            await person.submit(entries)
        await self.settle(15)

    async def approve_all(self, person, parent):
        await person.click(parent, "Approve all")
        await person.wait_for_modal()
        await person.submit()

    def shown(self, channel="#approvals"):
        """All that can be read in a channel, threads included."""
        return "\n".join(each.text for message in self.messages(channel) for each in (message, *message.replies))

    def ask_index(self, number, **asked):
        return self.airflow.ask(run_id="run", map_index=number, subject=f"Promote shard {number}?", **asked)

    def just_before(self, operation, happen):
        self._once("before_call", operation, happen)

    def just_after(self, operation, happen):
        self._once("after_call", operation, happen)

    def _once(self, hook, operation, happen):
        usual = getattr(self.airflow, hook)

        def strike(call):
            if call.operation == operation:
                setattr(self.airflow, hook, usual)
                happen()

        setattr(self.airflow, hook, strike)

    def told(self, person):
        return [message.text for message in person.private_messages]

    def writes(self):
        return self.slack.calls_to(*WRITES)

    def link_message(self, channel="#approvals", token=None):
        """Posts what a notifier would, and gives the hand-off's `message`."""
        posted = self.slack.call(
            "chat.postMessage", {"channel": channel, "text": "link"}, token or self.slack.app.bot_token
        )
        return {"channel_id": posted.body["channel"], "ts": posted.body["ts"]}

    async def audit(self):
        return [
            each.record async for each in self.store.audit.search(dag_id=None, person=None, since=None, before=None)
        ]


def _owned_task(loop, coroutine, **options):
    task = asyncio.Task(coroutine, loop=loop, **options)
    # The connection is shared, so even a dead replica must hand it back. A generator's clean-up has no name.
    name = getattr(coroutine, "__qualname__", None)
    if (replica := _owner.get(None)) and name not in (None, "AsyncConnection.close"):
        replica.tasks.add(task)
        task.add_done_callback(replica.tasks.discard)
        if not replica.alive:
            task.cancel()
    return task


def story(*routes, replicas=1, **options):
    """Runs an async test on the virtual clock, in a `World` that it gets as its first argument."""

    def decorate(test):
        @virtual_time.on_virtual_time
        @functools.wraps(test)
        async def run(**arguments):
            chosen = {name: arguments.pop(name) for name in ("version",) if name in arguments}
            async with World(*routes, **options | chosen) as world:
                for _ in range(replicas):
                    await world.start()
                await test(world, **arguments, **chosen)

        signature = inspect.signature(test)
        run.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
        return run

    return decorate
