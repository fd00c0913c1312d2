"""Getting a token, keeping it fresh, and reaching an Airflow that has a private CA."""

import asyncio
import ssl
import subprocess
import sys
from contextlib import aclosing

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LoopbackServer

from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.sources.airflow import (
    AirflowError,
    AirflowMisconfigured,
    AirflowUnavailable,
    AnswerRefused,
    AnswerUncertain,
    FixedToken,
    TokenCommand,
    TokenFile,
    credentials,
)
from hitl_slack_bot.sources.airflow.http import Http
from hitl_slack_bot.sources.airflow.login import Login
from hitl_slack_bot.sources.hitl.rows import read_snapshot
from tests.support.clients import opened
from tests.support.fake_airflow import HOST, FakeAirflow
from tests.support.virtual_time import on_virtual_time


def now():
    return asyncio.get_running_loop().time()


def approve(client, task):
    attempt = read_snapshot(task.row()).attempt
    return client.answer(attempt, Answer(options=("Approve",)), person=None, audit={}, still_safe=lambda: True)


@on_virtual_time
async def test_a_token_is_renewed_once_shortly_before_it_expires():
    fake = FakeAirflow(now=now, token_lifetime=1000)
    async with aclosing((client := fake.client()).airflow):
        await client.airflow.discover()
        await asyncio.sleep(850)
        await client.waiting(limit=1)
        assert fake.counts["login"] == 1

        await asyncio.sleep(100)
        fake.delay = 1
        await asyncio.gather(*(client.waiting(limit=1) for _ in range(20)))
    assert (fake.counts["login"], fake.counts["get_hitl_details"]) == (2, 21)


@on_virtual_time
async def test_a_real_refusal_stays_a_refusal_and_costs_one_login_a_minute():
    fake = FakeAirflow("3.4.1", now=now)
    task = fake.ask()
    async with aclosing((client := fake.client("viewer")).airflow):
        for logins in (1, 2):
            for _ in range(5):
                with pytest.raises(AnswerRefused, match="may not answer"):
                    await approve(client, task)
            assert fake.counts["login"] == logins
            await asyncio.sleep(61)
    assert task.answer is None


@on_virtual_time
async def test_an_answer_with_no_reply_in_ten_seconds_is_uncertain_and_not_sent_again():
    fake = FakeAirflow("3.4.1", now=now)
    slow, slower = fake.ask(), fake.ask()
    async with aclosing((client := fake.client()).airflow):
        await client.airflow.discover()
        fake.delay = 9.9
        await approve(client, slow)
        fake.delay = 10.1
        with pytest.raises(AnswerUncertain):
            await approve(client, slower)
    assert len(slower.patches) == 1


@on_virtual_time
async def test_a_token_file_is_read_each_minute_and_its_absence_does_not_stop_a_good_token(tmp_path):
    fake, file = FakeAirflow(now=now), tmp_path / "token"
    async with opened(HOST, TokenFile(file), transport=fake.transport) as client:
        file.write_text(f"\ufeff{fake.token('viewer')}\r\n", "utf-8")
        await client.airflow.discover()
        file.unlink()
        await asyncio.sleep(61)
        assert (await client.waiting(limit=1)).total == 0

        file.write_text(fake.token("admin"))
        await asyncio.sleep(61)
        assert await client.airflow.account_id() == "admin"


async def test_a_commands_opaque_token_is_renewed_every_five_minutes_and_kept_if_that_fails(tmp_path):
    file, time = tmp_path / "token", 0
    login = Login(TokenCommand(("cat", str(file))), None, lambda: time)
    story = [(0, "a", "a"), (299, "b", "a"), (301, "b", "b"), (602, "", "b"), (640, "c", "b"), (663, "c", "c")]
    for time, printed, used in story:  # noqa: B007
        file.write_text(printed)
        assert await login.token() == used


async def test_a_redirect_to_a_sign_in_page_renews_the_token_at_most_once_a_minute(tmp_path):
    fake, file, time = FakeAirflow(), tmp_path / "token", 0

    async def gateway(request):
        if request.headers["Authorization"] != f"Bearer {file.read_text()}":
            return httpx.Response(302, headers={"Location": "/sign-in"})
        request.headers["Authorization"] = f"Bearer {fake.token('bot')}"
        return await fake.transport.handle_async_request(request)

    file.write_text("first")
    command = TokenCommand(("cat", str(file)))
    async with opened(HOST, command, transport=httpx.MockTransport(gateway), clock=lambda: time) as client:
        await client.airflow.discover()
        file.write_text("second")
        with pytest.raises(AirflowUnavailable, match="redirect"):
            await client.waiting(limit=1)
        time = 61
        assert (await client.waiting(limit=1)).total == 0


async def test_an_expired_fixed_token_names_its_setting():
    fake = FakeAirflow()
    async with opened(HOST, FixedToken(fake.token("bot")), transport=fake.transport) as client:
        assert (await client.waiting(limit=1)).total == 0
        fake.expire_logins()
        with pytest.raises(AirflowMisconfigured, match="check AIRFLOW_API_TOKEN,"):
            await client.waiting(limit=1)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("./hidden",), "cannot be started"),
        ((sys.executable, "-c", "print('hidden'); exit('hidden')"), "exited with 1"),
        ((sys.executable, "-c", "print('token: hidden')"), "one token and nothing else"),
    ],
)
async def test_a_failing_token_command_is_explained_and_never_quoted(arguments, says, capfd):
    async with opened(HOST, TokenCommand(arguments), transport=FakeAirflow().transport) as client:
        with pytest.raises(AirflowError, match=says) as raised:
            await client.airflow.discover()
    assert "hidden" not in f"{raised.value} {capfd.readouterr()}"


async def test_a_token_command_that_hangs_is_given_up_on(monkeypatch):
    monkeypatch.setattr(credentials, "COMMAND_DEADLINE", 0.05)
    with pytest.raises(AirflowUnavailable, match="did not end"):
        await TokenCommand(("sleep", "600")).fetch(None)


async def status_of(url, ca_file=None):
    async with aclosing(Http(str(url), ca_file, None)) as http:
        return (await http.send("GET", "/")).status


async def test_a_private_ca_is_trusted_only_when_named_and_only_for_its_host(tmp_path):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem"
    names = "-subj /CN=airflow -addext subjectAltName=IP:127.0.0.1"
    await asyncio.to_thread(subprocess.run, f"{make} {names}".split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(ca := tmp_path / "ca.pem", tmp_path / "key.pem")
    server = LoopbackServer(web.Application())
    await server.start_server(ssl=tls)
    async with server:
        assert await status_of(server.make_url(""), ca) == 404
        for url, ca_file in ((server.make_url(""), None), (server.make_url("").with_host("localhost"), ca)):
            with pytest.raises(AirflowUnavailable, match="certificate is not trusted"):
                await status_of(url, ca_file)
    with pytest.raises(AirflowMisconfigured, match="AIRFLOW_CA_FILE"):
        Http(HOST, tmp_path / "key.pem", None)


async def test_https_to_a_plain_server_says_so():
    async with LoopbackServer(web.Application()) as server:
        with pytest.raises(AirflowUnavailable, match="http://"):
            await status_of(server.make_url("").with_scheme("https"))
