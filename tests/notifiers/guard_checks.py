"""The guard's checks, which test_plugin.py runs under each auth manager. No bot is running."""

import asyncio
from functools import cache
from urllib.parse import quote

import httpx
import pytest

from hitl_slack.decision import DECISION_KEY
from hitl_slack.handoff import XCOM_KEY
from hitl_slack.protocol import AUTH_SCHEME, GUARD_PATH, GUARD_REFUSED, PEOPLE_KEY, PERSON_HEADER
from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.core.snapshot import TaskPath
from hitl_slack_bot.features.guard import publish_routes
from hitl_slack_bot.sources.airflow import AirflowClient, Password
from hitl_slack_bot.sources.hitl.client import HitlClient
from hitl_slack_bot.sources.hitl.decisions import Decisions
from hitl_slack_bot.sources.hitl.rows import read_snapshot
from tests.support.airflow import RELEASE

WAITING = ("two", "parts", "jinja", "forgiven", "routed", "exempt", "not_self", "second")
ROUTES = Routing(
    (Route(tasks=("exempt",)), Route(tags=("mon*",), tasks=("routed", "exempt"), approvals=2, channel="#payments"))
)


def voter(name, **more):
    known = {"slack_user": "U0" + name.upper(), "email": None, "airflow_user": name, "at": "2027-01-01T00:00:00+00:00"}
    return known | {"part": None, "deputy": False, "reason": None} | more


class Gate:
    """One run of the DAG `rules`, started by `requester`."""

    def __init__(self, airflow):
        self.airflow, self.token = airflow, cache(airflow.token)
        self.run = airflow.trigger("rules")
        self.task = self.run.task
        for task in (*map(self.task, WAITING), self.task("first", 0), self.task("first", 1)):
            task.wait_until_asking()

    def path(self, task, index=-1):
        return f"/api/v2/dags/rules/dagRuns/{self.run.run_id}/taskInstances/{task}/{index}/hitlDetails"

    def call(self, method, path, user, scheme="Bearer", headers=None, **options):
        headers = headers or {"Authorization": f"{scheme} {self.token(user)}"}
        url, log = self.airflow.url + path, self.airflow.folder / "api-server.log"
        while True:
            logged = log.stat().st_size
            reply = httpx.request(method, url, headers=headers, timeout=60, trust_env=False, **options)
            if reply.status_code != 500:
                return reply
            # On SQLite the API server gives up on a write while the scheduler's takes over a second.
            self.airflow.wait_for(lambda: b"database is locked" in log.read_bytes()[logged:], "the cause of a 500", 10)  # noqa: B023

    def answer(self, task, user="approver", option="Approve", *, path=None, people=None, **options):
        body = {"chosen_options": [option], "params_input": {}} | ({PEOPLE_KEY: people} if people else {})
        return self.call("PATCH", path or self.path(task), user, json=body, **options)

    def refusal(self, task, *how, **options):
        reply = self.answer(task, *how, **options)
        assert reply.status_code == GUARD_REFUSED, reply.text
        assert not self.task(task).request()["response_received"]
        assert self.task(task).xcom(DECISION_KEY) is None
        return reply.json()["detail"]

    def as_bot(self, use, user="bot"):
        async def run():
            client = AirflowClient(self.airflow.url, Password(user, user))
            client.routing = ROUTES
            try:
                return await use(client)
            finally:
                await client.aclose()

        return asyncio.run(run())

    def approvers_of(self, *task_ids):
        run = TaskPath(dag_id="rules", run_id=self.run.run_id, task_id="second")
        found = self.as_bot(lambda client: Decisions(HitlClient(client)).approvers_of(run, task_ids))
        return found and {who.airflow_user for who in found}


class GuardChecks:
    @pytest.fixture(scope="class")
    @classmethod
    def gate(cls, bot):
        return Gate(bot.airflow)

    @pytest.mark.core_flow
    def test_promise_14_a_rule_about_who_must_agree_holds_in_airflow_too(self, gate):
        assert not gate.as_bot(lambda client: client.is_guarded())
        gate.as_bot(publish_routes)
        assert gate.as_bot(lambda client: client.is_guarded())

        assert all(words in gate.refusal("routed") for words in ("approvals", "#payments"))
        assert all(words in gate.refusal("two") for words in ("approvals", "#finance"))
        assert "sign_off" in gate.refusal("parts")
        assert "self_approval: you started" in gate.refusal("not_self", "requester")
        assert gate.answer("exempt", "requester").status_code == 200
        assert gate.answer("routed", option="Reject").status_code == 200
        assert gate.answer("not_self").status_code == 200

        decision = gate.task("not_self").xcom(DECISION_KEY)
        assert (decision["via"], decision["options"], decision["overrode"]) == ("airflow", ["Approve"], [])
        assert [person["airflow_user"] for person in decision["people"]] == ["approver"]

    def test_no_spelling_of_the_path_and_no_kind_of_login_goes_round_it(self, gate):
        path = gate.path("two")
        spellings = [gate.path("two", index) for index in ("-01", "-1.0", "%20-1", "%2D1")]
        spellings += [f"{path}%0A", f"{path}/", f"{path}?map_index=0", path.replace("hitlD", "%68itl%44")]
        spellings += [path.replace("/two/", "%2Ftw%6F%2F"), path.replace("/v2/", "/v2//"), path.upper()]
        statuses = {each: gate.answer("two", path=each, follow_redirects=True).status_code for each in spellings}

        assert 200 not in statuses.values(), statuses
        assert list(statuses.values()).count(GUARD_REFUSED) >= 7, statuses
        assert "approvals" in gate.refusal("two", headers={"Cookie": f"_token={gate.token('approver')}"})
        assert "approvals" in gate.refusal("two", people=[voter("approver"), voter("admin")])

    def test_airflows_own_refusals_come_first(self, gate):
        assert gate.answer("two", "viewer").status_code == 403
        assert gate.answer("two", headers={"Accept": "*/*"}).status_code == 401
        assert gate.answer("no_such_task").status_code == 404

    def test_only_the_bot_sets_the_routes_and_unreadable_ones_fail_closed(self, gate):
        def put(user, routes):
            return gate.call("PUT", GUARD_PATH, user, AUTH_SCHEME, json={"routes": routes}).status_code

        assert (put("admin", []), put("bot", [])) == (403, 200)
        assert put("bot", [{"rules": ["new"]}]) == put("bot", 7) == 422
        edit = {"key": "hitl_slack_guard", "value": "oops"}
        gate.call("PATCH", "/api/v2/variables/hitl_slack_guard", "admin", json=edit).raise_for_status()
        assert "hitl_slack_guard cannot be read" in gate.refusal("second")

        gate.as_bot(publish_routes)

        assert gate.as_bot(lambda client: client.is_guarded())

    def test_templated_rules_reach_the_handoff(self, gate):
        def rules(task):
            return gate.task(task).xcom(XCOM_KEY)["notifiers"][0]["restrictions"]

        assert rules("two") == {"approvals": 2}
        assert [part["approvers"] for part in rules("parts")["sign_off"]] == [["@finance"], ["@security"]]
        assert rules("jinja") == {"approvals": 3, **rules("parts")}

    def test_a_template_that_gives_nonsense_fails_closed(self, gate):
        gate.task("nonsense").wait_for_state("failed")

        assert "notifier failed" in gate.refusal("forgiven")

    def test_an_override_user_passes_and_is_recorded(self, gate):
        assert gate.answer("jinja", "admin", headers={"Cookie": f"_token={gate.token('admin')}"}).status_code == 200
        assert gate.task("jinja").xcom(DECISION_KEY)["overrode"] == ["approvals", "sign_off"]

    @pytest.mark.core_flow
    def test_the_bots_answers_pass_in_both_modes_and_name_everyone(self, gate):
        people = [voter("approver", part="Finance", reason="Checked ✓"), voter("second-approver", deputy=True)]
        as_person = {"Authorization": f"{AUTH_SCHEME} {gate.token('bot')}", PERSON_HEADER: quote("name:approver", ":")}

        left_over = {"key": DECISION_KEY, "value": "From an earlier question"}
        gate.call(
            "POST", gate.path("two").replace("-1/hitlDetails", "xcomEntries"), "admin", json=left_over
        ).raise_for_status()

        assert gate.answer("two", "answerbot", people=people).status_code == 200
        assert gate.answer("parts", people=people, headers=as_person).status_code == 200
        assert gate.answer("parts", "answerbot", people=[voter("late")]).status_code == 409

        for name in ("two", "parts"):
            decision = gate.task(name).xcom(DECISION_KEY)
            assert (decision["via"], decision["people"]) == ("slack", people)

    @pytest.mark.core_flow
    def test_whoever_approved_any_index_of_an_earlier_task_may_not_approve(self, gate):
        gate.task("first", 1).wait_until_answerable()
        assert gate.answer("first", path=gate.path("first", 0)).status_code == 200
        assert "cannot be told who approved first" in gate.refusal("second", "requester")
        assert gate.approvers_of("first") is None

        assert gate.answer("first", "answerbot", path=gate.path("first", 1), people=[voter("requester")]).is_success

        assert gate.approvers_of("first") == {"approver", "requester"}
        for user in ("approver", "requester"):
            assert "you approved first" in gate.refusal("second", user)
        assert gate.answer("second", "admin").status_code == 200
        assert gate.task("second").xcom(DECISION_KEY)["overrode"] == []

    def test_the_bot_can_write_the_decision_itself_where_its_account_may(self, gate):
        attempt = read_snapshot(gate.task("forgiven").request()).attempt

        def write(user, name):
            async def use(client):
                decisions = Decisions(HitlClient(client))
                await decisions.record(attempt, ["Approve"], 1.5, [voter(name)])
                return await decisions.stored_people(attempt, 1.5)

            return gate.as_bot(use, user)

        assert write("viewer", "first") is None
        assert write("admin", "first") == [voter("first")]
        assert write("admin", "second") == [voter("second")]

    def test_no_answer_gets_in_before_the_notifier_has_left_its_rules(self, gate):
        task = gate.airflow.trigger("slow_notifier").task("ask")
        gate.airflow.wait_for(task.request, "the request to be stored")
        path = f"/api/v2/dags/slow_notifier/dagRuns/{task.run_id}/taskInstances/ask/-1/hitlDetails"

        reply = gate.answer("ask", path=path)

        assert (task.state(), task.xcom(XCOM_KEY), task.request()["response_received"]) == ("running", None, False)
        assert reply.status_code == (GUARD_REFUSED if RELEASE < (3, 4) else 409)
        task.mark_failed()
