import io
import logging
import os
import re
from pathlib import Path

import pytest
import stamina
import structlog

from hitl_slack_bot import logs
from hitl_slack_bot.core.routes import Route
from hitl_slack_bot.settings import SettingsError, load_database_url, load_settings, settings_problems
from hitl_slack_bot.settings.model import NAMES
from hitl_slack_bot.sources.airflow import Password

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / ".env.example").read_text()
REFERENCE = (ROOT / "docs/settings.md").read_text()
ROUTES_PAGE = (ROOT / "docs/routes-and-rules.md").read_text()
CLEAN = {name: value.strip('"') for name, value in re.findall(r"^(\w+)=(.*)", EXAMPLE, re.MULTILINE)}


@pytest.fixture(autouse=True)
def empty_surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("SLACK_", "AIRFLOW_", "HITL_SLACK_")):
            monkeypatch.delenv(name)


def with_routes(text):
    Path("routes.toml").write_bytes(text.encode())
    return load_settings(CLEAN | {"HITL_SLACK_CONFIG": "routes.toml"}).routing


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE,
        "\ufeff" + EXAMPLE.replace("\n", "\r\n"),
        EXAMPLE.replace("=", " = ").replace('"', ""),
        EXAMPLE.replace('"', ""),
        re.sub(r"# (\w+=)", r"\1", EXAMPLE),
        EXAMPLE.replace(":8080", ":8080/api/v2/").replace("#approvals", "Approvals").replace("e.com", "E.com,"),
    ],
)
def test_a_dotenv_as_people_save_it_gives_the_clean_result(text):
    Path(".env").write_bytes(text.encode())
    assert load_settings() == load_settings(CLEAN)
    assert load_settings().routing.routes == (Route(channel="#approvals", approvers=("approver@example.com",)),)


def test_the_environment_wins_over_dotenv_and_a_mapping_stands_alone(monkeypatch):
    Path(".env").write_text(EXAMPLE + "HITL_SLACK_PORT=9000")
    monkeypatch.setenv("AIRFLOW_USERNAME", "other\n")
    monkeypatch.setenv("HITL_SLACK_PORT", "tcp://10.0.0.1:3000")
    monkeypatch.setenv("HITL_SLACK_SERVICE_HOST", "10.0.0.1")
    assert (load_settings().airflows[""].credentials, load_settings().port) == (Password("other", "its-password"), 9000)
    assert len(settings_problems({})) == 4


def test_secrets_come_from_files_and_stay_out_of_reprs():
    Path("url").write_text("postgres://bot:hidden@db/bot\n")
    written = {"HITL_SLACK_DATABASE_URL_FILE": "url"}
    assert load_database_url(written) == "postgres://bot:hidden@db/bot"
    settings = load_settings(CLEAN | written)
    assert not re.search(
        "hidden|xoxb|its-password", f"{settings!r} {settings.airflows} {settings.airflows[''].credentials}"
    )


def test_a_secret_file_keeps_its_last_good_value_and_says_so_once():
    (file := Path("token")).write_text("xoxb-first")
    settings = load_settings(CLEAN | {"SLACK_BOT_TOKEN": "", "SLACK_BOT_TOKEN_FILE": "token"})
    file.write_text("xoxb-second\n")
    assert settings.current("slack_bot_token") == "xoxb-second"
    with structlog.testing.capture_logs() as logged:
        for spoil in (file.unlink, file.touch, lambda: file.write_text("xapp-hidden")):
            spoil()
            assert {settings.current("slack_bot_token") for _ in range(2)} == {"xoxb-second"}
    assert [line["error"].startswith("SLACK_BOT_TOKEN_FILE") for line in logged] == [True] * 3
    assert not re.search("hidden|second", f"{logged} {settings._files}")


def test_a_password_file_is_read_for_each_login():
    Path("password").write_text("first")
    credentials = (
        load_settings(CLEAN | {"AIRFLOW_PASSWORD": "", "AIRFLOW_PASSWORD_FILE": "password"}).airflows[""].credentials
    )
    Path("password").write_text("second")
    assert credentials.read() == Password("slack-bot", "second")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"SLACK_BOT_TOKEN": "xapp-hidden"}, "SLACK_BOT_TOKEN: .*swapped"),
        ({"HITL_SLACK_CHANEL": "x"}, "did you mean HITL_SLACK_CHANNEL"),
        ({"AIRFLOW_HOST": "http://bot:hidden@airflow"}, "AIRFLOW_HOST: .*no user name"),
        ({"AIRFLOW_API_TOKEN": "hidden"}, "keep one"),
        ({"HITL_SLACK_DATABASE_URL": "mysql://bot:hidden@db"}, "HITL_SLACK_DATABASE_URL: should"),
        ({"HITL_SLACK_KEEP_REQUESTS": "30"}, "HITL_SLACK_KEEP_REQUESTS: .*unit"),
        ({"AIRFLOW_HOST": "", "AIRFLOW_HOSTS": "hidden"}, "AIRFLOW_HOST is not set: is AIRFLOW_HOSTS meant"),
        ({"AIRFLOW_HOST": ""}, "AIRFLOW_HOST is not set: give Airflow's base URL"),
        ({"AIRFLOW_USERNAME": ""}, "AIRFLOW_USERNAME is not set: AIRFLOW_PASSWORD needs it"),
        ({"AIRFLOW_PASSWORD": ""}, "AIRFLOW_PASSWORD is not set: AIRFLOW_USERNAME needs it"),
        ({"SLACK_APP_TOKEN": ""}, "SLACK_APP_TOKEN is not set: .*SLACK_SIGNING_SECRET"),
        ({"SLACK_APP_TOKEN_FILE": "hidden"}, "both set"),
        ({"HITL_SLACK_APPROVERS": ""}, "nobody could answer"),
        ({"SLACK_BOT_TOKEN": "", "SLACK_BOT_TOKEN_FILE": "hidden"}, "SLACK_BOT_TOKEN_FILE .*cannot be read"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_repeated(change, message):
    with pytest.raises(SettingsError, match=message) as error:
        load_settings(CLEAN | change)
    assert "hidden" not in str(error.value.problems)


def test_secret_files_that_are_not_mounted_are_each_reported_once():
    names = ["AIRFLOW_PASSWORD", "AIRFLOW_USERNAME", "SLACK_APP_TOKEN", "SLACK_BOT_TOKEN"]
    problems = settings_problems(CLEAN | dict.fromkeys(names, "") | {f"{name}_FILE": "absent" for name in names})
    assert sorted(problem.split()[0] for problem in problems) == [f"{name}_FILE" for name in names]


def test_http_mode_listens_unasked_and_socket_mode_does_not():
    assert load_settings(CLEAN).port is None
    assert load_settings(CLEAN | {"SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": "secret"}).port == 3000


def test_dotenv_expands_nothing_and_skips_no_broken_line():
    Path(".env").write_text(EXAMPLE.replace("its-password", "a${HOME}b"))
    assert load_settings().airflows[""].credentials == Password("slack-bot", "a${HOME}b")
    Path(".env").write_text("# Routes\n\n\nHITL_SLACK_CONFIG routes.toml\n" + EXAMPLE)
    assert settings_problems() == [".env, line 4: write NAME=value, and close any quote"]


def test_a_problem_names_dotenv_only_if_the_value_came_from_there(monkeypatch):
    Path(".env").write_text(EXAMPLE + "HITL_SLACK_CHANEL=x\nHITL_SLACK_HOLD=soon\nHITL_SLACK_PORT=1")
    monkeypatch.setenv("HITL_SLACK_PORT", "none")
    assert sorted(re.match(r"(\.env: )?\w+", problem)[0] for problem in settings_problems()) == [
        ".env: HITL_SLACK_CHANEL",
        ".env: HITL_SLACK_HOLD",
        "HITL_SLACK_PORT",
    ]


def test_the_documented_routes_file_loads_before_the_catch_all():
    text = re.search(r"```toml\n(.*?)```", ROUTES_PAGE, re.DOTALL)[1]
    routing = with_routes("\ufeff" + text.replace("\n", "\r\n").replace("controller@", "Controller@"))
    assert [route.channel for route in routing.routes] == ["#finance-approvals", "#privacy", "#approvals"]
    assert routing.routes[0].escalate_after == 8 * 3600
    assert routing.people == {"controller@example.com": "controller"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[route]]\naprovers = []", "route 1: unknown key 'aprovers': did you mean approvers"),
        ("[route]", "double brackets"),
        ("[[route]]\ndags = []", "dags: is empty"),
        ("[[route]]\napprovers = 'U012'\napprovals = 2", "names only 1"),
        ("[[route]]\nescalate_after = '1h'", "needs escalate_to"),
        ("[[route]]\n[[route]]\ndags = 'pay'", "route 2 is never used"),
        ("[people]\nsomeone = 'x'", "should be an e-mail"),
        ("[[route]]\ndags = pay", "line 2"),
    ],
)
def test_a_wrong_routes_file_is_named_with_its_key(text, message):
    with pytest.raises(SettingsError, match=f"routes.toml.*{message}"):
        with_routes(text)


def test_a_route_takes_a_quoted_number_and_an_empty_time():
    assert with_routes("[[route]]\napprovals = '2'\nremind_after = ''").routes[0] == Route(approvals=2)


def test_the_example_and_the_reference_cover_every_setting():
    assert set(re.findall(r"`((?:SLACK|AIRFLOW|HITL_SLACK)_[A-Z][A-Z_]+)`", REFERENCE)) == set(NAMES)
    assert {name for name in NAMES if f"{name}=" not in EXAMPLE and not name.endswith("_FILE")} == set()
    assert [key for key in Route.__dataclass_fields__ if f"`{key}`" not in ROUTES_PAGE] == []


def test_logs_hold_no_token_or_payload_even_at_debug(monkeypatch, request):
    monkeypatch.setattr(logging.root, "handlers", [])
    request.addfinalizer(structlog.reset_defaults)
    request.addfinalizer(lambda level=logging.root.level: logging.root.setLevel(level))
    logs.configure("debug", stream := io.StringIO())
    bolt = logging.getLogger("slack_bolt.AsyncApp")
    bolt.setLevel(logging.DEBUG)
    bolt.debug("hidden")
    bolt.warning("Unhandled request ({'value': 'hidden'})")
    logging.getLogger("slack_sdk").error("Failed: wss://slack.test/link/?ticket=hidden&app_id=1 by http://hidden@proxy")
    structlog.get_logger().error("failed", token="xoxb-hidden", exc_info=ValueError("[parameters: ('hidden',)]"))
    with stamina.set_testing(True, attempts=2), pytest.raises(OSError):
        stamina.retry(on=OSError)(lambda view: open(""))("hidden")  # noqa: SIM115
    assert len(stream.getvalue().splitlines()) == 4
    assert "hidden" not in stream.getvalue()


@pytest.mark.parametrize("text", ["", "\ufeff\r\n"])
def test_an_empty_routes_file_does_not_leave_everything_to_the_last_route(text):
    with pytest.raises(SettingsError, match=r"routes\.toml is empty"):
        with_routes(text)
