"""The files that deploy the bot, checked by their own tools and against the bot."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.settings import load_settings
from tests.packaging.installing import CHECKOUT, run, without_settings

DEPLOY = CHECKOUT / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yaml"
IMAGE = "hitl-slack:" + tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
SECRETS = {"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1", "AIRFLOW_API_TOKEN": "token"}


def tool(name):
    if path := shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is not installed: .ci/run shows where it comes from.")


def test_the_dockerfile_passes_hadolint():
    run(tool("hadolint"), CHECKOUT / "Dockerfile")


def test_compose_adds_a_bot_with_valid_settings_to_airflows_own_file(tmp_path):
    official = {"services": {"airflow-apiserver": {"image": "apache/airflow", "healthcheck": {"test": "true"}}}}
    (tmp_path / "docker-compose.yaml").write_text(yaml.safe_dump(official))
    written = SECRETS | {"HITL_SLACK_APPROVERS": "everyone"}
    (tmp_path / "hitl-slack.env").write_text("".join(f"{name}={value}\n" for name, value in written.items()))
    shutil.copy(DEPLOY / "compose.hitl-slack.yaml", tmp_path)

    files = ["-f", "docker-compose.yaml", "-f", "compose.hitl-slack.yaml"]
    merged = run(tool("docker-compose"), *files, "config", cwd=tmp_path, env=without_settings())

    bot = yaml.safe_load(merged)["services"]["hitl-slack"]
    settings = load_settings(bot["environment"])
    assert bot["image"] == IMAGE
    assert (settings.airflow_host, settings.airflow_public_url) == (
        "http://airflow-apiserver:8080",
        "http://localhost:8080",
    )


def test_the_kubernetes_manifests_fit_its_schemas():
    manifests = sorted((DEPLOY / "kubernetes").glob("*.yaml"))
    report = run(tool("kubernetes-validate"), "--strict", *manifests)
    # It only warns of a kind that it does not know.
    assert report.count("passed for resource") == sum(
        len(list(yaml.safe_load_all(each.read_text()))) for each in manifests
    )


def test_the_kubernetes_pods_get_valid_settings(tmp_path):
    kinds = {each["kind"]: each for each in yaml.safe_load_all((DEPLOY / "kubernetes/hitl-slack.yaml").read_text())}
    [bot] = kinds["Deployment"]["spec"]["template"]["spec"]["containers"]
    env = {each["name"]: each.get("value", "postgresql://db/hitl") for each in bot["env"]}
    mounted = Path(env["HITL_SLACK_CONFIG"]).relative_to(bot["volumeMounts"][0]["mountPath"])
    (tmp_path / mounted).write_text(kinds["ConfigMap"]["data"][str(mounted)])

    settings = load_settings(SECRETS | env | {"HITL_SLACK_CONFIG": str(tmp_path / mounted)})

    assert bot["image"] == IMAGE
    assert settings.routing.route_for("any", "task", ()).approvers


def test_each_alert_fires_on_its_fault_and_none_on_a_healthy_bot():
    run(tool("promtool"), "test", "rules", Path(__file__).with_name("alert_cases.yaml"))


def test_the_alerts_and_the_manual_name_the_metrics_that_the_bot_has():
    def named_in(path):
        return set(re.findall(r"hitl_slack_\w+", path.read_text()))

    families = (each for each in Metrics().registry.collect() if each.name.startswith("hitl_slack"))
    exported = {each.name + ("_total" if each.type == "counter" else "") for each in families}
    assert named_in(ALERTS) <= exported
    assert named_in(CHECKOUT / "docs" / "monitoring.md") == exported
