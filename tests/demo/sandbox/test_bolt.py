"""Unmodified Bolt against the server, in both of its modes."""

from datetime import date

import aiohttp
import pytest
from aiohttp.test_utils import TestServer
from slack_sdk.errors import SlackApiError

from hitl_slack_demo.sandbox import NotAcknowledged, Refused
from hitl_slack_demo.sandbox.default import APPROVER
from tests.demo.sandbox.gallery import CARD, MOMENT, option, serve_form


@pytest.fixture(params=["socket", "http"])
def mode(request):
    return request.getfixturevalue("connected_bolt" if request.param == "socket" else "listening_bolt")


@pytest.fixture
async def listening_bolt(sandbox, bolt):
    async with TestServer(bolt.web_app()) as server:
        sandbox.request_url = str(server.make_url("/slack/events"))
        yield bolt


@pytest.fixture
async def card(sandbox, slack):
    await slack.chat_postMessage(channel="#approvals", text="Deploy?", blocks=CARD)
    return sandbox.messages("#approvals")[0]


async def test_a_click_reaches_the_app_with_its_message(sandbox, mode, card):
    received = serve_form(mode)
    outcome = await sandbox.person(APPROVER).click(card, "Reject")
    assert outcome.confirm == "Reject it?\nThe run stops."
    [click] = received
    assert (click["user"]["id"], click["channel"]["id"], click["message"]["ts"]) == (APPROVER, card.channel, card.ts)
    assert sandbox.workspace.ack_latencies == [outcome.latency]


async def test_a_form_is_refused_corrected_and_sent_in_slacks_shapes(sandbox, mode, card):
    received, approver = serve_form(mode), sandbox.person(APPROVER)
    await approver.click(card, "Respond")
    await approver.wait_for_modal()
    with pytest.raises(Refused, match="Reason: Please complete"):
        await approver.submit()
    entries = {"Reason": "no", "Notes": None, "Speed": "Fast", "Table": "orders", "Day": date(2027, 2, 1)}
    assert (await approver.submit(entries)).errors == {"Reason": "Say more."}
    await approver.submit({"Reason": "Planned", "Mirrors": None})
    assert approver.modal is None
    assert {label: each["value"] for label, each in received[0]["view"]["state"]["values"].items()} == {
        "Reason": {"type": "plain_text_input", "value": "Planned"},
        "Notes": {"type": "plain_text_input", "value": None},
        "Replicas": {"type": "number_input", "value": "3"},
        "Contact": {"type": "email_text_input", "value": None},
        "Ticket": {"type": "url_text_input", "value": None},
        "Day": {"type": "datepicker", "selected_date": "2027-02-01"},
        "Hour": {"type": "timepicker", "selected_time": "09:30"},
        "Start": {"type": "datetimepicker", "selected_date_time": MOMENT},
        "Region": {"type": "static_select", "selected_option": None},
        "Mirrors": {"type": "multi_static_select", "selected_options": []},
        "Table": {"type": "external_select", "selected_option": option("orders")},
        "Tables": {"type": "multi_external_select", "selected_options": []},
        "Speed": {"type": "radio_buttons", "selected_option": option("Fast")},
        "Checks": {"type": "checkboxes", "selected_options": [option("Load")]},
    }


async def test_the_command_and_home_are_private(sandbox, mode):
    serve_form(mode)
    approver = sandbox.person(APPROVER)
    await approver.command("/approvals")
    assert [message.text for message in approver.private_messages] == ["Nothing is waiting."]
    assert sandbox.messages("#approvals") == []
    assert (await approver.open_home()).buttons == ["Approve", "Reject", "Respond"]


async def test_a_response_url_replaces_the_card(sandbox, connected_bolt, card):
    @connected_bolt.action("approve")
    async def replace(ack, respond):
        await ack()
        await respond("Done")

    await sandbox.person(APPROVER).click(card, "Approve")
    await sandbox.until(lambda: card.edits)
    assert (card.text, card.buttons) == ("Done", [])


async def test_a_wrong_signing_secret_fails_the_click(sandbox, listening_bolt, card):
    sandbox.signing_secret = "another"
    with pytest.raises(NotAcknowledged, match="401"):
        await sandbox.person(APPROVER).click(card, "Approve")


@pytest.mark.parametrize("silently", [False, True])
async def test_bolt_comes_back_after_losing_its_connection(sandbox, connected_bolt, card, silently):
    received, [first] = serve_form(connected_bolt), sandbox.sockets.connections
    if silently:
        sandbox.sockets.go_silent()
    else:
        await sandbox.sockets.request_reconnect()
    await sandbox.until(lambda: sandbox.sockets.connections and first not in sandbox.sockets.connections)
    await sandbox.person(APPROVER).click(card, "Approve")
    assert len(received) == 1


async def test_the_eleventh_connection_is_turned_away(sandbox, slack):
    async with aiohttp.ClientSession() as session:
        urls = [(await slack.apps_connections_open(app_token=sandbox.app_token))["url"] for _ in range(11)]
        sockets = [await session.ws_connect(url) for url in urls]
        assert [(await socket.receive_json())["type"] for socket in sockets] == ["hello"] * 10 + ["disconnect"]


async def test_a_dropped_reply_still_posts(sandbox, slack):
    sandbox.workspace.drop_reply("chat.postMessage")
    with pytest.raises(aiohttp.ClientConnectionError):
        await slack.chat_postMessage(channel="#approvals", text="Once")
    assert [message.text for message in sandbox.messages("#approvals")] == ["Once"]


async def test_the_sdk_sees_scopes_and_retry_after(sandbox, slack):
    assert "chat:write" in (await slack.auth_test()).headers["x-oauth-scopes"].split(",")
    sandbox.workspace.fail("users.info", status=429, retry_after=7)
    with pytest.raises(SlackApiError) as refusal:
        await slack.users_info(user=APPROVER)
    assert (refusal.value.response.status_code, refusal.value.response.headers["Retry-After"]) == (429, "7")
    assert (await slack.users_info(user=APPROVER))["user"]["profile"]["email"] == "approver@example.com"
