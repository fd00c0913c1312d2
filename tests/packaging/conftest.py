from functools import cache

import pytest

from hitl_slack_demo.sandbox import Sandbox
from tests.packaging.installing import CHECKOUT, Environment, run, uv


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that what either one lacks is missed."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, CHECKOUT)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def install(wheel, tmp_path_factory):
    @cache
    def installed(source, extra):
        if source == "wheel":
            url = wheel.as_uri()
        elif (CHECKOUT / ".git").exists():
            url = f"git+{CHECKOUT.as_uri()}@{run('git', 'rev-parse', 'HEAD', cwd=CHECKOUT).strip()}"
        else:
            pytest.skip("This is not a git checkout.")
        return Environment(tmp_path_factory.mktemp(source), f"airflow-hitl-slack[{extra}] @ {url}")

    return installed


@pytest.fixture
async def sandbox():
    async with Sandbox() as running:
        yield running


@pytest.fixture
def dotenv(sandbox, tmp_path):
    """A user's Slack settings, in the folder where the command runs."""
    settings = {
        "SLACK_API_URL": sandbox.api_url,
        "SLACK_BOT_TOKEN": sandbox.bot_token,
        "SLACK_APP_TOKEN": sandbox.app_token,
        "HITL_SLACK_CHANNEL": "#approvals",
        "HITL_SLACK_APPROVERS": "approver@example.com",
    }
    (tmp_path / ".env").write_text("".join(f'{name}="{value}"\n' for name, value in settings.items()))
    return settings
