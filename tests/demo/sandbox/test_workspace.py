"""The Web API and the driver, with no network and on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from hitl_slack_demo.sandbox import Driver, NotAcknowledged, Refused, default_workspace
from hitl_slack_demo.sandbox.default import APPROVER, GUEST, OUTSIDER, VIEWER
from tests.demo.sandbox.gallery import CARD, field, modal, section


@pytest.fixture
def clock():
    return SimpleNamespace(now=1_800_000_000.0)


@pytest.fixture
def workspace(clock):
    return default_workspace(now=lambda: clock.now)


@pytest.fixture
def call(workspace):
    return lambda method, token=workspace.app.bot_token, **params: workspace.call(method, params, token).body


@pytest.fixture
def card(workspace, call):
    call("chat.postMessage", channel="#finance", blocks=CARD)
    return workspace.messages("#finance")[0]


@pytest.fixture
def app():
    return SimpleNamespace(payloads=[], ack=None, seconds=0)


@pytest.fixture
def approver(workspace, app, clock):
    async def deliver(kind, payload):
        app.payloads.append(payload)
        clock.now += app.seconds
        return app.ack

    return Driver(workspace, APPROVER, deliver)


@pytest.fixture
def open_modal(approver, card, app, call):
    async def open_it(view):
        await approver.click(card, "Respond")
        return call("views.open", trigger_id=app.payloads[-1]["trigger_id"], view=view)

    return open_it


def test_tokens_and_scopes_are_checked(workspace, call):
    assert call("auth.test", None)["error"] == "not_authed"
    assert call("auth.test", "xoxb-wrong")["error"] == "invalid_auth"
    assert call("apps.connections.open")["error"] == "not_allowed_token_type"
    assert call("users.info", workspace.app_token, user=VIEWER)["error"] == "not_allowed_token_type"
    assert call("conversations.list", types="mpim")["needed"] == "mpim:read"
    workspace.app.scopes.remove("users:read.email")
    assert call("users.lookupByEmail", email="viewer@example.com")["error"] == "missing_scope"
    assert "email" not in call("users.info", user=VIEWER)["user"]["profile"]
    assert call("blocks.validate", None, blocks="[]")["ok"]


@pytest.mark.parametrize(
    ("change", "channel", "error"),
    [
        (lambda workspace: workspace.archive("#deploys"), "#deploys", "is_archived"),
        (lambda workspace: workspace.rename("#deploys", "releases"), "#deploys", "channel_not_found"),
        (lambda workspace: workspace.remove_bot("#deploys"), "#deploys", "not_in_channel"),
        (lambda workspace: workspace.remove_bot("#finance"), "#finance", "channel_not_found"),
        (lambda workspace: workspace.deactivate(VIEWER), VIEWER, "user_disabled"),
        (lambda workspace: workspace.fail("chat.postMessage", status=503), "#deploys", "internal_error"),
    ],
)
def test_a_post_that_cannot_land_says_why(workspace, call, change, channel, error):
    change(workspace)
    assert call("chat.postMessage", channel=channel, text="Hello")["error"] == error
    assert workspace.calls[-1].error == error
    assert not any(each.messages for each in workspace.channels.values())


def test_an_update_needs_the_id_and_the_author_and_notifies_nobody(workspace, call):
    other = call("chat.postMessage", workspace.other_app.bot_token, channel="#deploys", text="Theirs")
    ours = call("chat.postMessage", channel="#deploys", text=f"<@{APPROVER}>", blocks=[section("Ours")])
    assert call("chat.update", channel="C0DEPLOYS", ts=other["ts"], text="x")["error"] == "cant_update_message"
    assert call("chat.update", channel="#deploys", ts=ours["ts"], text="x")["error"] == "channel_not_found"
    assert call("chat.update", channel="C0DEPLOYS", ts=ours["ts"], text="x" * 4001)["error"] == "msg_too_long"
    assert "blocks" not in call("chat.update", channel="C0DEPLOYS", ts=ours["ts"], text="<!here>")["message"]
    assert [each.who for each in workspace.notifications] == [APPROVER]
    assert call("chat.delete", channel="C0DEPLOYS", ts=ours["ts"])["ok"]
    assert call("chat.update", channel="C0DEPLOYS", ts=ours["ts"], text="x")["error"] == "message_not_found"


def test_history_is_paged_newest_first_and_leaves_replies_to_their_thread(call):
    stamps = [call("chat.postMessage", channel="#deploys", text=str(number))["ts"] for number in range(4)]
    call("chat.postMessage", channel="#deploys", text="reply", thread_ts=stamps[3])

    def read(method, **params):
        page = call(f"conversations.{method}", channel="C0DEPLOYS", **params)
        return [message["text"] for message in page["messages"]], page["response_metadata"]["next_cursor"]

    texts, cursor = read("history", limit=3)
    call("chat.postMessage", channel="#deploys", text="meanwhile")
    assert (texts, read("history", cursor=cursor)) == (["3", "2", "1"], (["0"], ""))
    assert read("history", oldest=stamps[0], latest=stamps[2])[0] == ["1"]
    assert read("history", oldest=stamps[0], latest=stamps[2], inclusive="1")[0] == ["2", "1", "0"]
    assert read("replies", ts=stamps[3])[0] == ["3", "reply"]


def test_people_are_described_as_slack_does(call):
    assert call("users.info", user=GUEST)["user"]["is_restricted"]
    assert call("users.info", user=OUTSIDER)["user"]["team_id"] != call("auth.test")["team_id"]
    assert call("users.lookupByEmail", email="outsider@example.org")["error"] == "users_not_found"
    assert APPROVER in call("usergroups.list", include_users="1")["usergroups"][0]["users"]
    joined = call("users.conversations", user=VIEWER, types="public_channel,private_channel")["channels"]
    assert [channel["name"] for channel in joined] == ["approvals", "deploys"]
    assert call("chat.postEphemeral", channel="C0FINANCE", user=VIEWER, text="x")["error"] == "user_not_in_channel"


@pytest.mark.parametrize(
    ("method", "burst"), [("chat.postMessage", 3), ("conversations.history", 50), ("usergroups.list", 20)]
)
def test_waiting_for_retry_after_ends_a_rate_limit(workspace, clock, method, burst):
    workspace.rate_limits = True

    def attempt():
        return workspace.call(method, {"channel": "C0DEPLOYS", "text": "x"}, workspace.app.bot_token)

    assert [attempt().status for _ in range(burst + 1)] == [200] * burst + [429]
    clock.now += int(attempt().headers["Retry-After"])
    assert [attempt().status, attempt().status] == [200, 429]


async def test_a_trigger_works_once_and_for_three_seconds(approver, card, app, call, clock):
    for _ in range(2):
        await approver.click(card, "Respond")
    first, second = (payload["trigger_id"] for payload in app.payloads)
    assert call("views.open", trigger_id=first, view=modal())["ok"]
    assert call("views.open", trigger_id=first, view=modal())["error"] == "exchanged_trigger_id"
    clock.now += 3.1
    assert call("views.open", trigger_id=second, view=modal())["error"] == "expired_trigger_id"


async def test_a_response_url_works_five_times_and_for_half_an_hour(workspace, approver, card, app, clock):
    for _ in range(2):
        await approver.click(card, "Approve")
    first, second = (payload["response_url"] for payload in app.payloads)
    body = {"text": "Noted", "replace_original": False}
    assert [workspace.respond(first, body).status for _ in range(6)] == [200] * 5 + [404]
    assert (card.edits, len(approver.private_messages)) == (0, 5)
    clock.now += 1801
    assert workspace.respond(second, body).body["error"] == "expired_url"


async def test_a_stale_copy_still_has_its_buttons(approver, card, app, call):
    stale = card.copy()
    call("chat.update", channel=card.channel, ts=card.ts, text="Closed")
    with pytest.raises(Refused, match="No such button"):
        await approver.click(card, "Approve")
    await approver.click(stale, "Approve")
    assert app.payloads[0]["actions"][0]["value"] == "yes"


async def test_nobody_clicks_in_a_private_channel_that_they_are_not_in(workspace, card):
    with pytest.raises(Refused, match="cannot see"):
        await Driver(workspace, VIEWER, None).click(card, "Approve")


async def test_a_late_acknowledgement_fails(approver, card, app):
    app.seconds = 3.1
    with pytest.raises(NotAcknowledged):
        await approver.click(card, "Approve")


@pytest.mark.parametrize("typed", [0, 10, 1.5, "two"])
async def test_the_client_keeps_a_bad_number_to_itself(approver, open_modal, app, typed):
    await open_modal(modal(field("Count", "number_input", is_decimal_allowed=False, min_value="1", max_value="9")))
    with pytest.raises(Refused, match="Count: Enter a"):
        await approver.submit({"Count": typed})
    assert [payload["type"] for payload in app.payloads] == ["block_actions"]


async def test_a_stack_holds_three_modals(approver, open_modal, app):
    await open_modal(modal(title="First"))
    app.ack = {"response_action": "push", "view": modal(title="Above")}
    await approver.submit()
    await approver.submit()
    with pytest.raises(NotAcknowledged, match="push_limit_reached"):
        await approver.submit()
    app.ack = None
    await approver.submit()
    await approver.close_modal()
    assert approver.modal.title == "First"


async def test_errors_must_name_an_input(approver, open_modal, app):
    await open_modal(modal(section("Read this") | {"block_id": "note"}))
    app.ack = {"response_action": "errors", "errors": {"note": "Wrong"}}
    with pytest.raises(NotAcknowledged, match="must_name_input"):
        await approver.submit()


async def test_an_update_keeps_what_was_entered_and_checks_the_hash(approver, open_modal, call):
    view = (await open_modal(modal(field("Reason", "plain_text_input"))))["view"]
    await approver.fill({"Reason": "Mine"})
    again = {
        "view_id": view["id"],
        "hash": view["hash"],
        "view": modal(field("Reason", "plain_text_input", initial_value="New")),
    }
    assert call("views.update", **again)["ok"]
    assert approver.modal.fields == {"Reason": "Mine"}
    assert call("views.update", **again)["error"] == "hash_conflict"
