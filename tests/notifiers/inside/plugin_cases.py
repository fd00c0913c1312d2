"""The plugin's settings, around an app that only says who it was called as. Runs in Airflow's Python."""

import importlib
import os
from unittest import IsolatedAsyncioTestCase
from unittest.mock import Mock, patch

import httpx
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser
from starlette.responses import PlainTextResponse

from hitl_slack import plugin

ANSWER = "/api/v2/dags/a/dagRuns/b/taskInstances/c/-1/hitlDetails"
simple = SimpleAuthManager()
unknown = Mock(wraps=simple)


def find_users(kind, value):
    return [SimpleAuthManagerUser(username=f"{kind}={value}", role="user")]


def fail(kind, value):
    raise OSError("The directory is away")


async def who_called(scope, receive, send):
    user = await simple.get_user_from_token(dict(scope["headers"])[b"authorization"].decode().removeprefix("Bearer "))
    await PlainTextResponse(user.get_name())(scope, receive, send)


async def answer(manager, person, path=ANSWER, root_path="", **settings):
    token = simple.generate_jwt(SimpleAuthManagerUser(username="bot", role="viewer"))
    headers = {"Authorization": f"HITL-Slack {token}", "X-HITL-Slack-As": person}
    transport = httpx.ASGITransport(plugin.middleware(who_called), root_path=root_path)
    with (
        patch("hitl_slack.middleware.get_auth_manager", return_value=manager),
        patch("hitl_slack.callers.get_auth_manager", return_value=manager),
        patch.dict(os.environ, settings),
    ):
        async with httpx.AsyncClient(transport=transport, base_url="http://airflow.test") as client:
            return await client.patch(path, headers=headers)


class Plugin(IsolatedAsyncioTestCase):
    def test_it_adds_nothing_until_the_bot_user_is_set(self):
        self.addCleanup(importlib.reload, plugin)
        with patch.dict(os.environ, AIRFLOW__HITL_SLACK__BOT_USER=" "):
            self.assertEqual(importlib.reload(plugin).HITLSlackPlugin.fastapi_root_middlewares, [])

    async def test_an_unknown_auth_manager_is_refused_with_the_setting_to_use(self):
        reply = await answer(unknown, "username:approver")

        self.assertEqual((reply.status_code, reply.json()["detail"]["hitl_slack"]), (403, "no_lookup"))
        self.assertIn("[hitl_slack] user_lookup", reply.text)

    async def test_a_lookup_of_ones_own_finds_the_person(self):
        reply = await answer(unknown, "email:a%2Bb%40c", AIRFLOW__HITL_SLACK__USER_LOOKUP="plugin_cases.find_users")

        self.assertEqual(reply.text, "email=a+b@c")

    async def test_a_lookup_that_fails_answers_nothing(self):
        reply = await answer(unknown, "id:1", AIRFLOW__HITL_SLACK__USER_LOOKUP="plugin_cases.fail")

        self.assertEqual((reply.status_code, reply.headers["X-HITL-Slack-Plugin"]), (500, "1"))

    async def test_simple_usernames_count_as_emails_unless_two_differ_only_in_case(self):
        users = {"AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "One@x.test:user,two@x.test:user,Two@x.test:user"}

        self.assertEqual((await answer(simple, "email:one@x.test", **users)).text, "One@x.test")
        self.assertIn("ambiguous_user", (await answer(simple, "email:two@x.test", **users)).text)

    async def test_under_keycloak_it_says_why_it_cannot_answer_as_a_person(self):
        keycloak = type("KeycloakAuthManager", (SimpleAuthManager,), {})()

        reply = await answer(keycloak, "username:approver")

        self.assertEqual((reply.status_code, reply.json()["detail"]["hitl_slack"]), (403, "cannot_act_for_people"))
        self.assertIn("HITL_SLACK_ANSWER_AS=bot", reply.text)

    async def test_a_proxy_may_keep_or_cut_the_prefix(self):
        for path in (ANSWER, f"/team{ANSWER}"):
            self.assertEqual((await answer(simple, "username:approver", path, "/team")).text, "approver")
