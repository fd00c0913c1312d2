"""What the docs show is run. The DAG samples are in test_dag_samples.py."""

import re
import shlex
import textwrap
from pathlib import Path
from urllib.parse import unquote

import pytest

from hitl_slack_bot.cli import main
from hitl_slack_bot.settings import load_settings

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
README = (ROOT / "README.md").read_text()


def samples(language):
    found = [re.findall(rf"```{language}\n(.*?) *```", page.read_text(), re.DOTALL) for page in PAGES]
    return [textwrap.dedent(sample) for page in found for sample in page]


def test_the_manifest_link_carries_the_manifest():
    assert unquote(re.search(r"manifest_yaml=(\S+)", README)[1]) == (ROOT / "manifest.yaml").read_text()


@pytest.mark.parametrize("routes", ["route = []", *samples("toml")])
def test_the_readmes_settings_load_with_each_routes_sample(routes, tmp_path, monkeypatch):
    [written] = samples("ini")
    (tmp_path / "routes.toml").write_text(routes)
    (tmp_path / "teams").mkdir()
    (tmp_path / "teams/growth.toml").write_text("route = []")
    [several] = [sample for sample in samples("sh") if sample.startswith("HITL_SLACK_NAME=")]
    (tmp_path / ".env").write_text(f"{written}HITL_SLACK_CONFIG=routes.toml\n{several}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {})
    loaded = load_settings().routing.routes
    assert len(loaded) == routes.count("[[route]]") + 1
    assert (loaded[-1].channel, loaded[-1].approvers) == ("#approvals", ("approver@example.com",))


@pytest.mark.parametrize("line", re.findall(r"^(?:\S+/)?hitl-slack ([^>|\n]+)", "".join(samples("sh")), re.MULTILINE))
def test_each_command_shown_is_one_that_the_cli_takes(line):
    name, *arguments = shlex.split(line, comments=True)
    assert main.commands[name].make_context(name, arguments).args == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
