"""`hitl-slack run` over time: secrets that rotate, proxies, and a renamed command."""

import asyncio
from base64 import b64encode
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from hitl_slack_demo.sandbox import manifest
from hitl_slack_demo.sandbox.client import NotAcknowledged
from tests.commands.running import settings, start
from tests.end_to_end.relay import Relay
from tests.support.bot_process import BotProcess
from tests.support.fake_airflow import HOST, FakeAirflow

ROUTES = '[[route]]\nchannel = "#approvals"\napprovers = ["everyone"]'


class Proxy:
    """Forwards to loopback, and notes each request's target."""

    def __init__(self):
        self.targets, self.connections = [], set()

    def ports(self):
        return {target.port for target in self.targets}

    async def serve(self, reader, writer):
        self.connections.add(asyncio.current_task())
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            if b64encode(b"bot:hidden") in head:
                self.targets.append(target := urlsplit(head.split()[1].decode()))
                from_server, to_server = await asyncio.open_connection("127.0.0.1", target.port)
                to_server.write(head)
                await asyncio.gather(self._copy(reader, to_server), self._copy(from_server, writer))
            else:
                writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async def _copy(self, reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(data)
        finally:
            writer.close()


@pytest.fixture
async def proxy():
    running = Proxy()
    async with await asyncio.start_server(running.serve, "127.0.0.1") as server:
        running.url = f"http://bot:hidden@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield running
        await asyncio.gather(*running.connections)


@pytest.fixture
async def fake():
    airflow = FakeAirflow("3.4.1")
    airflow.add_user("answerbot")
    async with Relay(HOST, airflow.transport) as relay:
        yield relay


def mounted(folder, **secrets):
    for name, value in secrets.items():
        (folder / name).write_text(f"{value}\n")
    return dict.fromkeys(secrets) | {f"{name}_FILE": folder / name for name in secrets}


async def opens_the_inbox(sandbox, command="/approvals"):
    person = sandbox.person("U0APPROVER")
    await person.command(command)
    return "Nothing is waiting" in (await person.wait_for_modal()).text


async def test_rotated_slack_tokens_are_used_with_no_restart(sandbox, fake, tmp_path):
    files = mounted(tmp_path, SLACK_BOT_TOKEN=sandbox.bot_token, SLACK_APP_TOKEN=sandbox.app_token)
    async with BotProcess(tmp_path, sandbox, fake.url, ROUTES, **files) as bot:
        await sandbox.connected()
        mounted(tmp_path, SLACK_BOT_TOKEN="xoxb-second", SLACK_APP_TOKEN="xapp-second")
        sandbox.workspace.app.bot_token, sandbox.workspace.app_token = "xoxb-second", "xapp-second"

        await sandbox.sockets.request_reconnect()
        await sandbox.until(lambda: sandbox.sockets.opened == 2 and len(sandbox.sockets.connections) == 1)

        assert await opens_the_inbox(sandbox)
        assert "-second" not in bot.output


async def test_a_rotated_signing_secret_replaces_the_old_one_and_the_command_may_be_renamed(
    sandbox, fake, tmp_path, monkeypatch
):
    monkeypatch.setattr(manifest, "COMMANDS", {"/sign-off"})
    files = mounted(tmp_path, SLACK_SIGNING_SECRET=sandbox.signing_secret)
    async with BotProcess(tmp_path, sandbox, fake.url, ROUTES, SLACK_APP_TOKEN=None, **files) as bot:
        sandbox.request_url = f"{bot.url}/slack/events"
        mounted(tmp_path, SLACK_SIGNING_SECRET="second")
        with pytest.raises(NotAcknowledged, match="401"):
            await opens_the_inbox(sandbox, "/sign-off")

        sandbox.signing_secret = "second"
        assert await opens_the_inbox(sandbox, "/sign-off")


@pytest.mark.parametrize("direct", ["slack", "airflow"])
async def test_a_proxy_in_dotenv_carries_all_but_what_no_proxy_names(direct, sandbox, fake, proxy, tmp_path):
    ports = {"slack": sandbox.port, "airflow": urlsplit(fake.url).port}
    (tmp_path / ".env").write_text(f"http_proxy={proxy.url}\nNO_PROXY=example.com, 127.0.0.1:{ports.pop(direct)}\n")
    async with BotProcess(tmp_path, sandbox, fake.url, ROUTES, HITL_SLACK_LOG_LEVEL="debug") as bot:
        await sandbox.connected()
        assert (await bot.get("/readyz")).status_code == 200
        assert proxy.ports() == set(ports.values())
        assert any(target.path == "/link" for target in proxy.targets) == ("slack" in ports)
        assert "hidden" not in bot.output


@pytest.mark.parametrize(
    ("address", "says"),
    [("socks5://bot:wrong-word@{}", "HTTP_PROXY is a SOCKS proxy"), ("http://bot:wrong-word@{}", "any proxy")],
)
async def test_doctor_points_at_a_bad_proxy_without_its_password(address, says, sandbox, fake, proxy, tmp_path):
    (tmp_path / ".env").write_text(f"HTTP_PROXY={address.format(proxy.url.partition('@')[2])}\n")
    doctor = await start("doctor", folder=tmp_path, environment=settings(sandbox, fake.url, tmp_path))
    printed, errors = await doctor.communicate()
    assert (doctor.returncode, errors) == (1, b"")
    assert says in printed.decode()
    assert b"wrong-word" not in printed
