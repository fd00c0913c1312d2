import pytest

from hitl_slack_bot.runtime.proxies import proxy_for
from hitl_slack_bot.settings import settings_problems

PROXY = "http://proxy:3128"


@pytest.mark.parametrize(
    ("environment", "url", "expected"),
    [
        ({"HTTPS_PROXY": PROXY}, "wss://wss-primary.slack.com/link", PROXY),
        ({"HTTPS_PROXY": PROXY}, "http://airflow:8080", None),
        ({"HTTP_PROXY": PROXY}, "https://slack.com/api/", None),
        ({"ALL_PROXY": "proxy:3128"}, "https://slack.com/api/", PROXY),
        ({"https_proxy": PROXY, "HTTPS_PROXY": "http://other", "ALL_PROXY": "socks5://a"}, "https://slack.com", PROXY),
        ({"ALL_PROXY": PROXY, "NO_PROXY": "localhost, .slack.com"}, "wss://wss-primary.slack.com/link", None),
        ({"ALL_PROXY": PROXY, "NO_PROXY": "lack.com"}, "https://slack.com/api/", PROXY),
        ({"ALL_PROXY": PROXY, "no_proxy": "::1"}, "http://[::1]:8080", None),
        ({"ALL_PROXY": "socks5://a", "NO_PROXY": "localhost,*"}, "https://slack.com/api/", None),
    ],
)
def test_an_address_gets_the_proxy_of_its_scheme_unless_it_is_exempt(environment, url, expected, monkeypatch):
    monkeypatch.setattr("os.environ", environment)
    assert proxy_for(url) == expected


@pytest.mark.parametrize(
    ("address", "says"),
    [
        ("SOCKS5h://bot:hidden@proxy:1080", "is a SOCKS proxy"),
        ("http://bot:hidden/word@proxy:3128", "percent-encoded"),
        ("http://bot:12/hidden@proxy:3128", "percent-encoded"),
        ("ftp://bot:hidden@proxy", "should look like"),
    ],
)
def test_an_unusable_proxy_is_named_without_its_password(address, says):
    [problem] = [each for each in settings_problems({"all_proxy": address}) if each.startswith("ALL_PROXY")]
    assert says in problem
    assert "hidden" not in problem
