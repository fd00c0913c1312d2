import asyncio
import subprocess
import sys
import time
from threading import Event

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from hitl_slack.message import link_message
from hitl_slack.posting import NotPosted, post
from hitl_slack_demo.sandbox import Sandbox

MESSAGE = link_message("Go?", "dag · task", "https://airflow.example.com/dags/a", [])


def send(url, token="xoxb-sandbox", channel="#approvals", message=MESSAGE, seconds=8):
    return asyncio.to_thread(post, token, {"base_url": url}, channel, message, time.monotonic() + seconds)


@pytest.mark.parametrize("subject", ["", " ", "<&>" * 9000, "確認 🚀"], ids=range(4))
async def test_slack_takes_any_subject(subject):
    message = link_message(subject, "dag · task", "https://airflow.example.com/a|b>", ["U0APPROVER"])
    async with Sandbox() as slack:
        posted = await send(slack.api_url.rstrip("/"), "xoxb-sandbox\n", message=message)

    assert [message.ts for message in slack.messages("#approvals")] == [posted["ts"]]


async def test_the_providers_older_keys_are_read(monkeypatch):
    async def proxy(request):
        asked.append(request.raw_path)
        return web.json_response({"ok": True, "channel": "C1", "ts": "1.0"})

    asked = []
    monkeypatch.setenv("no_proxy", "example.com")
    async with Sandbox() as slack, RawTestServer(proxy) as server:
        # Were the older key ignored, the message would go to the real Slack.
        monkeypatch.setattr("slack_sdk.WebClient.BASE_URL", f"{slack.api_url}default/")
        extras = {
            "base_url": "",
            "extra__slack__base_url": slack.api_url,
            "extra__slack__proxy": str(server.make_url("")),
        }
        await asyncio.to_thread(post, "xoxb-sandbox", extras, "#approvals", MESSAGE, time.monotonic() + 8)

    assert asked == [f"{slack.api_url}chat.postMessage"]


async def test_a_refusal_comes_with_its_cure():
    async with Sandbox() as slack:
        with pytest.raises(NotPosted, match="channel_not_found: check the name"):
            await send(slack.api_url, channel="#nowhere")


async def test_a_broken_token_is_not_quoted():
    async with Sandbox() as slack:
        with pytest.raises(NotPosted) as refusal:
            await send(slack.api_url, token="xoxb-half\nother-half")

    assert "half" not in str(refusal.value)


@pytest.mark.parametrize(("trouble", "calls"), [("lost reply", 1), ("server error", 1), ("0", 3), ("60", 1)])
async def test_only_a_short_rate_limit_is_sent_again(trouble, calls):
    seen = []

    async def troubled(request):
        seen.append(await request.read())
        if trouble == "lost reply":
            request.transport.abort()
        if trouble.isdigit():
            return web.json_response(
                {"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": trouble}
            )
        return web.Response(status=503, text="<html>")

    async with RawTestServer(troubled) as server:
        with pytest.raises(NotPosted):
            await send(str(server.make_url("/")))

    assert len(seen) == calls


async def test_a_reply_that_drips_for_ever_is_given_up():
    async def drip(request):
        reply = web.StreamResponse()
        await reply.prepare(request)
        while not given_up.is_set():
            await reply.write(b" ")
            await asyncio.sleep(0.05)
        return reply

    given_up = Event()
    async with RawTestServer(drip) as server:
        with pytest.raises(NotPosted, match="in time"):
            await send(str(server.make_url("/")), seconds=0.3)
        given_up.set()


async def test_a_lookup_that_hangs_is_given_up(monkeypatch):
    entered, given_up = Event(), Event()

    def hang(*_):
        entered.set()
        given_up.wait()
        raise OSError

    monkeypatch.setattr("socket.getaddrinfo", hang)
    with pytest.raises(NotPosted, match="in time"):
        await send("http://127.0.0.1:1/", seconds=0.3)
    given_up.set()
    assert entered.wait(10)


def test_importing_the_package_loads_neither_airflow_nor_the_slack_sdk():
    code = "import sys, hitl_slack.handoff, hitl_slack.names, hitl_slack.protocol; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"airflow", "slack_sdk"} & set(loaded)
