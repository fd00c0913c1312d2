"""The plugin on a real API server: with the simple auth manager, and with FAB under a path prefix."""

import sqlite3
from contextlib import closing
from functools import cache

import httpx
import pytest

from hitl_slack.protocol import AUTH_SCHEME, CHECK_PATH, PERSON_HEADER, PLUGIN_HEADER
from tests.notifiers.guard_checks import GuardChecks
from tests.support.airflow import OVERRIDE, TEST_DAGS, VERSION, DrivenAirflow

pytestmark = pytest.mark.airflow


class Bot:
    """Speaks the plugin's protocol about one waiting run."""

    def __init__(self, airflow):
        self.airflow = airflow
        self.token = cache(airflow.token)
        self.run = airflow.trigger("guarded")
        for name in ("open", "assigned"):
            self.run.task(name).wait_until_asking()

    def call(self, method, path, person, caller="bot", scheme=AUTH_SCHEME, token=None, headers=None, **options):
        sent = {"Authorization": f"{scheme} {token or self.token(caller)}", **(headers or {})}
        sent |= {PERSON_HEADER: person} if person else {}
        return httpx.request(method, self.airflow.url + path, headers=sent, timeout=60, trust_env=False, **options)

    def check(self, person, *assignees):
        return self.call("GET", CHECK_PATH, person, params={"dag_id": "guarded", "assignee": assignees}).json()

    def answer(self, person, task="open", **options):
        path = f"/api/v2/dags/guarded/dagRuns/{self.run.run_id}/taskInstances/{task}/-1/hitlDetails"
        return self.call("PATCH", path, person, json={"chosen_options": ["Approve"], "params_input": {}}, **options)

    def responder(self, task="open"):
        return (self.run.task(task).request()["responded_by_user"] or {}).get("id")


def code(reply):
    assert reply.headers[PLUGIN_HEADER] == "1"
    return reply.status_code, reply.json()["detail"]["hitl_slack"]


class AnyAuthManager(GuardChecks):
    approver_id: str

    def test_the_check_follows_airflows_roles_and_assignees(self, bot):
        allowed = bot.check("username:approver", "someone-else", self.approver_id)

        assert (allowed["allowed"], allowed["reason"], allowed["user"]["id"]) == (True, None, self.approver_id)
        assert bot.check(f"id:{self.approver_id}") == bot.check("name:approver") == allowed
        assert bot.check("username:viewer")["reason"] == "no_permission"
        assert bot.check("username:admin", self.approver_id)["reason"] == "not_assigned"
        assert bot.check("username:nobody") == {"allowed": False, "reason": "unknown_user", "user": None}

    @pytest.mark.parametrize(
        ("person", "options", "refusal"),
        [
            ("username:approver", {"caller": "admin"}, (403, "wrong_caller")),
            ("username:approver", {"scheme": "Bearer", "caller": "answerbot"}, (403, "wrong_scheme")),
            ("username:approver", {"token": "not-a-token"}, (401, "bad_token")),
            ("username:nobody", {}, (403, "unknown_user")),
            ("username:bot", {}, (403, "unknown_user")),
            ("email:approver", {}, (403, "unknown_user")),
            ("id:99999999999999999999999", {}, (403, "unknown_user")),
            ("username:", {}, (403, "bad_header")),
            ("approver", {}, (403, "bad_header")),
        ],
    )
    def test_the_plugin_fails_closed(self, bot, person, options, refusal):
        assert code(bot.answer(person, **options)) == refusal
        assert bot.responder() is None

    def test_no_other_route_is_served_as_a_person(self, bot):
        for method, path in [("GET", "/api/v2/variables"), ("PATCH", "/api/v2/dags/guarded"), ("POST", CHECK_PATH)]:
            assert code(bot.call(method, path, "username:admin")) == (403, "wrong_route")

    def test_airflow_itself_refuses_a_viewer_whatever_cookie_comes_along(self, bot):
        reply = bot.answer("username:viewer", headers={"Cookie": f"_token={bot.token('admin')}"})

        assert (reply.status_code, reply.headers[PLUGIN_HEADER], bot.responder()) == (403, "1", None)

    def test_without_the_header_the_plugin_stays_out_and_airflow_does_not_know_the_scheme(self, bot):
        as_itself, unknown_scheme = bot.answer(None, scheme="Bearer"), bot.answer(None, caller="answerbot")

        assert (as_itself.status_code, unknown_scheme.status_code, bot.responder()) == (403, 401, None)
        assert PLUGIN_HEADER not in as_itself.headers


class TestSimple(AnyAuthManager):
    approver_id = "approver"

    @pytest.fixture(scope="class")
    @classmethod
    def bot(cls, airflow):
        return Bot(airflow)

    @pytest.mark.core_flow
    def test_only_the_assignee_answers_and_airflow_records_them(self, bot):
        assert bot.answer("username:admin", "assigned").status_code == 403

        reply = bot.answer("username:approver", "assigned")

        assert (reply.status_code, reply.headers[PLUGIN_HEADER]) == (200, "1")
        assert bot.responder("assigned") == self.approver_id


class TestFabUnderAPrefix(AnyAuthManager):
    approver_id = "4"

    @pytest.fixture(scope="class")
    @classmethod
    def bot(cls):
        dags = [TEST_DAGS / "guarded"]
        with DrivenAirflow(version=VERSION, auth="fab", prefix="/team/airflow", dags=dags, env=OVERRIDE) as fab:
            yield Bot(fab)

    def change_user(self, bot, username, change):
        with closing(sqlite3.connect(bot.airflow.folder / "airflow.db", timeout=30)) as database, database:
            database.execute(f"UPDATE ab_user SET {change} WHERE username = ?", [username])

    def test_the_assignee_answers_by_email_in_any_case(self, bot):
        assert bot.answer("email:admin%40example.com", "assigned").status_code == 403
        assert bot.answer("email:Approver%40Example.com", "assigned").status_code == 200
        assert bot.responder("assigned") == "4"

    def test_whoever_started_the_run_can_be_found_by_the_name_airflow_records(self, bot):
        starter = bot.run.details()["triggering_user_name"]

        assert bot.check(f"name:{starter}")["user"] == {
            "id": "6",
            "username": "requester",
            "email": "requester@example.com",
        }

    def test_a_deactivated_user_is_refused_at_once(self, bot):
        assert bot.check("username:second-approver")["allowed"]

        self.change_user(bot, "second-approver", "active = 0")

        assert bot.check("username:second-approver")["reason"] == "inactive_user"
        assert code(bot.answer("username:second-approver")) == (403, "inactive_user")

    def test_an_email_that_two_users_share_is_refused(self, bot):
        self.change_user(bot, "answerbot", "email = 'VIEWER@example.com'")

        assert code(bot.answer("email:viewer%40example.com")) == (403, "ambiguous_user")


def test_a_server_without_the_plugin_takes_no_answer_even_where_everyone_is_an_admin():
    env = {"AIRFLOW__HITL_SLACK__BOT_USER": "", "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true"}
    with DrivenAirflow(version=VERSION, prefix="/team", components=["api-server"], env=env) as plain:
        url = f"{plain.url}/api/v2/dags/a/dagRuns/b/taskInstances/c/-1/hitlDetails"
        token = plain.token("answerbot")

        def answer(scheme):
            headers = {"Authorization": f"{scheme} {token}", PERSON_HEADER: "username:approver"}
            return httpx.patch(url, headers=headers, json={"chosen_options": ["OK"]}, timeout=60, trust_env=False)

        assert answer("Bearer").status_code == 404
        assert answer(AUTH_SCHEME).status_code == 401
        assert PLUGIN_HEADER not in answer(AUTH_SCHEME).headers
