"""The settings of the Airflows besides the one at AIRFLOW_HOST."""

from pathlib import Path

import pytest

from hitl_slack_bot.settings import SettingsError, load_settings, settings_problems
from hitl_slack_bot.sources.airflow import FixedToken, Password, TokenCommand, TokenFile
from tests.settings.test_settings import CLEAN, empty_surroundings  # noqa: F401

STAGING = "HITL_SLACK_AIRFLOW__STAGING__"


def staging(**fields):
    given = {"host": "https://staging.example.com", "api_token": "hidden"} | fields
    return CLEAN | {STAGING + field.upper(): value for field, value in given.items()}


def test_each_airflow_has_its_own_settings_and_inherits_none():
    Path("ca.pem").touch()
    own = {"AIRFLOW_PUBLIC_URL": "https://ui", "AIRFLOW_CA_FILE": "ca.pem", "HITL_SLACK_ANSWER_AS": "person"}
    eu = {"host": "http://EU/api/v2/", "api_token_command": "get token", "answer_as": "Person"}
    settings = load_settings(staging() | own | {f"hitl_slack_airflow__Eu_1__{name}": eu[name] for name in eu})

    assert [(name, it.host, it.public_url, it.ca_file, it.credentials) for name, it in settings.airflows.items()] == [
        ("", "http://localhost:8080", "https://ui", Path("ca.pem"), Password("slack-bot", "its-password")),
        ("eu_1", "http://eu", None, None, TokenCommand(("get", "token"))),
        ("staging", "https://staging.example.com", None, None, FixedToken("hidden")),
    ]
    others = settings.routing.others
    assert [(each.name, each.answer_as) for each in others.values()] == [("eu_1", "person"), ("staging", "bot")]
    assert others["staging"].routes == settings.routing.routes
    assert "hidden" not in repr(settings.airflows)


def test_a_quoted_password_keeps_its_quotes():
    settings = load_settings(staging(api_token="", username='"bot"', password='"word"'))
    assert settings.airflows["staging"].credentials == Password("bot", '"word"')


def test_logins_come_from_files_and_rotate():
    (file := Path("secret")).write_text("first")
    assert load_settings(staging(api_token="", api_token_file="secret")).airflows["staging"].credentials == TokenFile(
        file
    )
    airflows = load_settings(staging(api_token="", username_file="secret", password_file="secret")).airflows
    file.write_text("second")
    assert airflows["staging"].credentials.read() == Password("second", "second")
    assert airflows[""].credentials == Password("slack-bot", "its-password")


def test_people_can_differ_between_airflows():
    Path("routes.toml").write_text('[people]\nU0ONE = "one"\nU0TWO = "two"\n[people.Staging]\nU0TWO = "tester"')
    routing = load_settings(staging() | {"HITL_SLACK_CONFIG": "routes.toml"}).routing
    assert routing.people == {"U0ONE": "one", "U0TWO": "two"}
    assert routing.others["staging"].people == {"U0ONE": "one", "U0TWO": "tester"}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (staging(host=""), f"{STAGING}HOST is not set: give Airflow's base URL"),
        (staging(host="http://bot:hidden@staging"), f"{STAGING}HOST: .*no user name"),
        (staging(api_token=""), f"{STAGING}API_TOKEN is not set: give it, or {STAGING}USERNAME and {STAGING}PASSWORD"),
        (staging(api_token="", username="bot"), f"{STAGING}PASSWORD is not set: {STAGING}USERNAME needs it"),
        (staging(password="hidden"), f"{STAGING}API_TOKEN and {STAGING}PASSWORD each log in"),
        (staging(api_token="", api_token_file="hidden"), f"{STAGING}API_TOKEN_FILE names a file that cannot be read"),
        (staging(answer_as="me"), f"{STAGING}ANSWER_AS: should be 'bot' or 'person'"),
        (staging(pasword="hidden"), f"did you mean {STAGING}PASSWORD"),
        (staging() | {"HITL_SLACK_AIRFLOW_STAGING_CA_FILE": "x"}, f"did you mean {STAGING}CA_FILE"),
        (staging() | {"HITL_SLACK_AIRFLOW__STAGING_ANSWER_AS": "x"}, f"did you mean {STAGING}ANSWER_AS"),
        (staging() | {"HITL_SLACK_AIRFLOW__STAGNG__ANSWER_AS": "bot"}, f"no host: did you mean {STAGING}ANSWER_AS"),
        (CLEAN | {"HITL_SLACK_AIRFLOW____HOST": "http://other"}, "AIRFLOW____HOST: .*one short word"),
        (staging() | {"HITL_SLACK_NAME": "Staging"}, f"{STAGING}HOST: HITL_SLACK_NAME gives the name staging"),
        (staging(host="http://LOCALHOST:8080/"), f"{STAGING}HOST is the same address as AIRFLOW_HOST"),
        (staging() | {"AIRFLOW_HOST": "https://staging.example.com:443"}, "the same address"),
        (staging() | {"AIRFLOW_HOST": ""}, "^AIRFLOW_HOST is not set"),
    ],
)
def test_a_wrong_setting_is_named_in_full_and_no_secret_repeated(written, message):
    with pytest.raises(SettingsError, match=message) as error:
        load_settings(written)
    assert "hidden" not in str(error.value.problems)


def test_somebody_must_be_able_to_answer_in_each_airflow():
    Path("routes.toml").write_text('[[route]]\nairflow = "prod"\napprovers = ["everyone"]')
    routed = {"HITL_SLACK_NAME": "prod", "HITL_SLACK_CONFIG": "routes.toml", "HITL_SLACK_APPROVERS": ""}
    [problem] = settings_problems(staging() | routed)
    assert "no route for staging has approvers, so nobody could answer" in problem
    assert settings_problems(staging(answer_as="person") | routed) == []


@pytest.mark.parametrize(
    "text", ['[[route]]\nairflow = ["staging", "prdo"]\napprovals = 2', "[people.prdo]\nU0ANA = 'a'"]
)
def test_a_routes_file_that_names_no_configured_airflow_is_refused(text):
    Path("routes.toml").write_text(text)
    [problem] = settings_problems(staging() | {"HITL_SLACK_NAME": "prod", "HITL_SLACK_CONFIG": "routes.toml"})
    assert "prdo" in problem and "check its spelling against prod, staging" in problem
