"""The doctor, against the sandbox and the fake Airflow."""

import json
from base64 import urlsafe_b64encode

import pytest
import respx

from hitl_slack_bot.commands.doctor import samples
from hitl_slack_bot.slack import card
from hitl_slack_demo.processes import free_port
from tests.commands.running import report, settings, start
from tests.store.records import change
from tests.support.fake_airflow import HOST, FakeAirflow, notifier

READS = {
    *("auth.test", "apps.connections.open", "blocks.validate", "conversations.info"),
    *("users.conversations", "users.info", "users.lookupByEmail", "usergroups.list"),
}


@pytest.fixture
def fake():
    airflow = FakeAirflow()
    with respx.mock(assert_all_called=False) as router:
        router.route(url__startswith=HOST).mock(side_effect=airflow.transport.handler)
        yield airflow


@pytest.fixture
def doctor(sandbox, fake, tmp_path):
    async def run(*task, routes=None, **changes):
        if routes:
            (tmp_path / "routes.toml").write_text(routes)
            changes["HITL_SLACK_CONFIG"] = str(tmp_path / "routes.toml")
        return await report(settings(sandbox, HOST, tmp_path, **changes), *task)

    return run


async def test_a_sound_setup_passes_and_nothing_changes(doctor, sandbox, fake, tmp_path):
    fake.ask()
    found = await doctor(HITL_SLACK_CHANNEL="viewer@example.com", HITL_SLACK_APPROVERS="@release-managers,U0GUEST")

    assert [each.subject for each in found if each.mark != "ok"] == ["Answering as the bot"]
    assert found("Answering as the bot").startswith("? this Airflow does not say")
    assert found("Airflow") == f"ok version 3.3.2 at {HOST}"
    assert "update_hitl_detail" in found("Airflow endpoints")
    assert found("Airflow login") == "ok accepted as bot; 1 waiting"
    assert len(sandbox.workspace.calls_to("blocks.validate")) == len(samples.samples()) == 7
    assert {call.method for call in sandbox.workspace.calls} <= READS
    assert not sandbox.sockets.connections
    assert not fake.counts["update_hitl_detail"]
    assert list(tmp_path.iterdir()) == []


async def test_it_says_whether_the_review_chat_is_watched(doctor, fake):
    assert "does not have the common-ai provider" in (await doctor(HITL_SLACK_CHANNEL="#approvals"))("Review chat")
    fake.provider = True
    fake.review()
    assert (await doctor(HITL_SLACK_CHANNEL="#approvals"))("Review chat").startswith("ok watched")
    assert fake.counts["chat_find"] == 1
    found = await doctor(routes='[[route]]\napprovers = ["U0APPROVER"]', HITL_SLACK_CHANNEL="", HITL_SLACK_APPROVERS="")
    assert "no route has a channel" in found("Review chat")


async def test_swapped_tokens_do_not_stop_the_other_checks(doctor, sandbox):
    found = await doctor(SLACK_BOT_TOKEN=sandbox.app_token, SLACK_APP_TOKEN=sandbox.bot_token)
    assert "look swapped" in found.failures["Settings"]
    assert [found(subject).split()[0] for subject in ("Slack", "Airflow", "Database")] == ["?", "ok", "ok"]
    assert sandbox.workspace.calls == []


async def test_broken_routes_do_not_stop_the_other_checks(doctor):
    found = await doctor(routes='[[route]]\nchanel = "#x"')
    assert "channel" in found.failures["Settings"]
    assert [found(subject).split()[0] for subject in ("Slack scopes", "Channels and people")] == ["ok", "?"]


async def test_a_name_that_is_nearly_a_setting_is_pointed_out(doctor):
    slips = {"SLACK_CHANNEL": "#approvals", "AIRFLOW_PUBLIC_ULR": HOST}
    found = await doctor(HITL_SLACK_CHANNEL="", AIRFLOW_HOME="/opt/airflow", AIRFLOW_UID="50000", **slips)
    assert [each.text for each in found if (each.mark, each.subject) == ("?", "Settings")] == [
        "SLACK_CHANNEL is ignored: did you mean HITL_SLACK_CHANNEL?",
        "AIRFLOW_PUBLIC_ULR is ignored: did you mean AIRFLOW_PUBLIC_URL?",
    ]


async def test_wrong_secrets_are_all_reported_and_none_is_printed(doctor):
    found = await doctor(SLACK_BOT_TOKEN="xoxb-s3cret", SLACK_APP_TOKEN="xapp-s3cret", AIRFLOW_PASSWORD="s3cret")
    assert list(found.failures) == ["Slack bot token", "Slack app token", "Airflow"]
    assert "s3cret" not in str(found)


async def test_a_slack_that_is_down_is_reported_and_not_waited_for(doctor, sandbox):
    sandbox.workspace.fail("auth.test", status=503, times=99)
    assert "check SLACK_API_URL" in (await doctor()).failures["Slack bot token"]
    assert len(sandbox.workspace.calls_to("auth.test")) == 1


async def test_missing_scopes_are_named(doctor, sandbox):
    sandbox.workspace.app.scopes -= {"im:write", "users:read.email"}
    failures = (await doctor()).failures
    assert "lacks im:write, users:read.email: update the app" in failures["Slack scopes"]
    assert "reinstall" in failures["Approver approver@example.com"]


@pytest.mark.parametrize("channel", ["#approvals", "C0APPROVALS", "#finance", "C0FINANCE"])
@pytest.mark.parametrize(("mishap", "cure"), [("remove_bot", "/invite"), ("archive", "unarchive")])
async def test_a_channel_that_cannot_take_cards(channel, mishap, cure, doctor, sandbox):
    getattr(sandbox.workspace, mishap)(channel)
    assert cure in (await doctor(HITL_SLACK_CHANNEL=channel)).failures[f"Channel {channel}"]


async def test_a_renamed_channel_passes_once_the_bot_has_used_it(doctor, sandbox, sqlite_url, open_store):
    sandbox.workspace.rename("#approvals", "decisions")
    assert list((await doctor()).failures) == ["Channel #approvals"]
    store = await open_store(sqlite_url)
    await change(store, store.remember, "channel:#approvals", "C0APPROVALS")
    assert (await doctor())("Channel #approvals") == "ok the bot is in #decisions (C0APPROVALS)"


async def test_each_approver_who_could_never_answer_is_named(doctor, sandbox):
    sandbox.workspace.deactivate("U0VIEWER")
    sandbox.workspace.set_group("empty", [])
    wrong = {
        "nobody@example.com": "no active Slack account",
        "guest@example.com": "write U0GUEST",
        "U0VIEWER": "deactivated",
        "U0UNKNOWN": "user_not_found",
        "@unknown": "no such user group",
        "@empty": "is empty",
    }
    failures = (await doctor(HITL_SLACK_APPROVERS=",".join([*wrong, "everyone", "U0SECOND"]))).failures
    assert len(failures) == len(wrong)
    for name, says in wrong.items():
        assert says in failures[f"Approver {name}"]


async def test_one_person_named_twice_is_not_two_approvers(doctor):
    routes = '[[route]]\napprovers = ["U0APPROVER", "approver@example.com"]\napprovals = 2'
    failures = (await doctor(routes=routes)).failures
    assert "needs 2 people and names 1" in failures["Approvers of route 1"]


async def test_a_route_fails_until_the_guard_holds_its_rules(doctor, fake):
    routes = '[[route]]\napprovers = ["@release-managers"]\napprovals = 2\n'
    fake.plugin = False
    found = await doctor(routes=routes)
    assert all(words in found.failures["Guard of route 1"] for words in ("approvals", "AIRFLOW__HITL_SLACK__BOT_USER"))
    assert found("XCom hitl_slack_decision").startswith("? it is written only if")

    fake.plugin = True
    assert "start the bot" in (await doctor(routes=routes)).failures["Guard of route 1"]

    fake.guarded_routes = [{"rules": ["approvals"]}]
    assert (await doctor(routes=routes)).failures == {}
    other_account = await doctor(routes=routes, AIRFLOW_USERNAME="admin", AIRFLOW_PASSWORD="admin")
    assert "wrong_caller" in other_account.failures["Guard of route 1"]
    assert not fake.counts["put_guard"]

    fake.guarded_routes = [{"dags": ["pay"], "rules": ["approvals"]}]
    no_approvers = await doctor(routes='[[route]]\ndags = "pay"\napprovals = 2')
    assert "nobody can approve" in no_approvers.failures["Guard of route 1"]


async def test_the_parts_of_a_sign_off_and_the_deputies_are_checked_and_explained(doctor, sandbox):
    sandbox.workspace.set_group("security", ["U0APPROVER"])
    routes = """[[route]]
        in_order = true
        escalate_after = "8h"
        escalate_to = ["U0VIEWER"]
        sign_off = [
          { name = "Release", approvers = ["@release-managers"], approvals = 2, deputies = ["@unknown"] },
          { name = "Security", approvers = ["@security"] },
        ]"""
    found = await doctor(routes=routes)

    assert "no such user group" in found.failures["Deputy @unknown"]
    assert "part 'Security' cannot be met" in found.failures["Sign-off of route 1"]
    assert "Release (2 of @release-managers, with deputies @unknown), then Security (1 of" in found("Route 1")


async def test_it_says_which_route_a_task_gets(doctor, fake):
    routes = '[[route]]\ntags = "money"\nchannel = "#finance"\napprovers = ["U0SECOND"]\nself_approval = false'
    fake.ask(dag_id="pay", tags=("money",))
    fake.ask(dag_id="report")

    async def route_of(dag, **changes):
        return (await doctor(dag, "approve", routes=routes, **changes))(f"Route for {dag} › approve")

    assert (await route_of("pay")).startswith("ok route 1 (tags: money): goes to #finance; answered by U0SECOND; not")
    assert (await route_of("report")).startswith("ok route 2 (tags: none)")
    assert "none matches" in await route_of("report", HITL_SLACK_CHANNEL="", HITL_SLACK_APPROVERS="")
    assert (await route_of("unknown")).startswith("FAIL")
    fake.down = True
    assert (await route_of("pay")).startswith("? depends on the DAG's tags")


async def test_a_pattern_that_fits_no_dag_is_pointed_out(doctor, fake):
    fake.tags |= {f"report_{number}": () for number in range(250)} | {"wages": ("Payroll",)}
    routes = '[[route]]\ndags = ["WAGES", "report_*"]\ntags = "{}"\napprovers = ["U0SECOND"]'
    assert (await doctor(routes=routes.format("pay*")))("Route patterns").startswith("ok")
    assert (await doctor(routes=routes.format("payrol")))("Patterns of route 1") == (
        '? tags = "payrol" fits no DAG that the bot can see: check its spelling (the nearest is Payroll)'
    )


@pytest.mark.parametrize(("role", "mark"), [("VIEWER", "FAIL"), ("user", "ok"), ("Custom", "?")])
async def test_a_role_in_the_token_tells_whether_the_bot_may_answer(role, mark, doctor, fake):
    token = f"eyJ9.{urlsafe_b64encode(json.dumps({'role': role}).encode()).decode()}.signed"
    fake._tokens[token] = fake._tokens[fake.token("bot")]
    found = await doctor(AIRFLOW_USERNAME="", AIRFLOW_PASSWORD="", AIRFLOW_API_TOKEN=token)
    assert found("Answering as the bot").split()[0] == mark


async def test_rights_are_not_vouched_for_with_no_request_to_try(doctor):
    assert (await doctor())("Airflow rights").startswith("?")


async def test_a_missing_right_is_named(doctor, fake, monkeypatch):
    fake.ask()
    serve = fake._serve

    def forbid_xcoms(call, *rest):
        return respx.MockResponse(403, json={"detail": "Forbidden"}) if "xcom" in call.operation else serve(call, *rest)

    monkeypatch.setattr(fake, "_serve", forbid_xcoms)
    assert "may not read an XCom" in (await doctor()).failures["Airflow rights"]


async def test_as_the_person_it_checks_the_plugin_and_each_airflow_user(doctor, fake):
    person = {"HITL_SLACK_ANSWER_AS": "person", "HITL_SLACK_APPROVERS": "U0APPROVER,U0SECOND,U0GUEST"}
    found = await doctor(routes='[people]\nU0VIEWER = "viewer"\nU0REQUESTER = "nobody"', **person)
    assert set(found.failures) == {"Approver U0SECOND", "Approver U0GUEST", "[people] U0REQUESTER"}
    fake.plugin = False
    assert "AIRFLOW__HITL_SLACK__BOT_USER" in (await doctor(**person)).failures["Plugin"]


async def test_a_card_that_slack_refuses_is_reported_with_the_place(doctor, monkeypatch):
    monkeypatch.setattr(card, "plain", lambda *_: {"type": "plain_text", "text": ""})
    assert "Slack refuses it (/" in (await doctor()).failures["Sample open card"]


async def test_a_slack_that_will_not_judge_cards_fails_nothing(doctor, sandbox):
    sandbox.workspace.fail("blocks.validate", "unknown_method", times=len(samples.samples()))
    assert (await doctor())("Sample form") == "? Slack did not judge it (unknown_method)"


async def test_postgres_is_checked_and_left_empty(doctor, postgres, postgres_url):
    assert "sets it up" in (await doctor(HITL_SLACK_DATABASE_URL=postgres_url))("Database")
    assert postgres.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'", postgres_url) == "0"
    postgres.sql("CREATE ROLE reader LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC", postgres_url)
    as_reader = postgres_url.replace("postgres@", "reader@")
    assert "may not create" in (await doctor(HITL_SLACK_DATABASE_URL=as_reader)).failures["Database"]


async def test_the_command_prints_a_line_a_check_and_exits_with_1(sandbox, tmp_path):
    environment = settings(sandbox, f"http://127.0.0.1:{free_port()}", tmp_path)
    process = await start("doctor", folder=tmp_path, environment=environment)
    out, errors = await process.communicate()
    assert (process.returncode, errors) == (1, b"")
    assert "\nFAIL  Airflow: Cannot connect to Airflow" in out.decode()
    assert out.decode().endswith("\n\n15 passed, 1 failed, 0 could not be told.\n")


async def test_an_output_review_with_no_notifier_is_pointed_out(doctor, fake):
    review = {"subject": "Review output for task `draft`", "body": "```\nPrompt: Go\n\nDone\n```"}
    fake.ask(task_id="bare", **review)
    fake.ask(task_id="notified", handoff=notifier(), **review)
    found = await doctor()

    assert "link-only after a retry" in found("Output review of report › bare")
    assert found("Output review of report › notified").startswith("ok")
