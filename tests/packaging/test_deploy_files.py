"""The files that deploy the bot, checked by their own tools and against the bot."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import respx
import yaml

from hitl_slack_bot.runtime.metrics import Metrics
from hitl_slack_bot.settings import load_settings
from tests.packaging.installing import CHECKOUT, run, without_settings

DEPLOY = CHECKOUT / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yaml"
IMAGE = "hitl-slack:" + tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
SECRETS = {"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1", "AIRFLOW_API_TOKEN": "token"}
CHART = DEPLOY / "helm" / "hitl-slack"
SECRET = SECRETS | {
    "AIRFLOW_USERNAME": "bot",
    "AIRFLOW_PASSWORD": "bot",
    "HITL_SLACK_DATABASE_URL": "postgresql://db/a",
}
DOCUMENTED = yaml.safe_load(
    re.search(r"```yaml\n(image:.*?)```", (CHECKOUT / "docs/deploying.md").read_text(), re.S)[1]
)
EVERY_VALUE = DOCUMENTED | {
    "imagePullSecrets": [{"name": "registry"}],
    "replicas": 3,
    "secret": {"name": "ours"},
    "ingress": {"host": "a.example.com", "className": "nginx", "tlsSecretName": "tls", "annotations": {"a": "b"}},
    "resources": {"limits": {"memory": "1Gi"}},
    "extraEnv": [{"name": "HTTPS_PROXY", "valueFrom": {"secretKeyRef": {"name": "proxy", "key": "url"}}}],
    "extraEnvFrom": [{"secretRef": {"name": "more"}}],
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
    "serviceAccountName": "bot",
    "podAnnotations": {"prometheus.io/scrape": "false"},
    "podLabels": {"team": "data"},
    "nodeSelector": {"pool": "tools"},
    "tolerations": [{"key": "tools", "operator": "Exists"}],
}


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
    assert (settings.airflows[""].host, settings.airflows[""].public_url) == (
        "http://airflow-apiserver:8080",
        "http://localhost:8080",
    )


def helm(command, values, *arguments):
    called = [tool("helm"), command, *arguments, CHART, "--values", "-"]
    return subprocess.run(called, input=yaml.safe_dump(values), capture_output=True, text=True)


def rendered(values):
    done = helm("template", values, "hitl-slack")
    assert done.returncode == 0, done.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(done.stdout) if each}


def settings_in_pod(kinds, secret, root):
    """Lays out the pod's volumes under `root`, and loads the settings from its environment."""
    pod = kinds["Deployment"]["spec"]["template"]["spec"]
    [bot] = pod["containers"]
    volumes = {each["name"]: each for each in pod["volumes"]}
    for mount in bot["volumeMounts"]:
        assert "subPath" not in mount
        if config_map := volumes[mount["name"]].get("configMap"):
            assert config_map["name"] == kinds["ConfigMap"]["metadata"]["name"]
        (folder := root / mount["mountPath"].lstrip("/")).mkdir(parents=True)
        for name, text in (kinds["ConfigMap"]["data"] if config_map else secret).items():
            (folder / name).write_text(text)
    env = {each["name"]: each.get("value") or secret[each["valueFrom"]["secretKeyRef"]["key"]] for each in bot["env"]}
    return load_settings({name: re.sub("^/", f"{root}/", value) for name, value in env.items()})


def test_the_chart_passes_helms_lint_and_fits_the_kubernetes_schemas(tmp_path):
    linted = helm("lint", EVERY_VALUE, "--strict")
    assert linted.returncode == 0, linted.stdout
    manifests = [*rendered({}).values(), *rendered(EVERY_VALUE).values()]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    report = run(tool("kubernetes-validate"), "--strict", tmp_path / "all.yaml")
    # It only warns of a kind that it does not know.
    assert report.count("passed for resource") == len(manifests) == 8
    assert EVERY_VALUE.keys() == yaml.safe_load((CHART / "values.yaml").read_text()).keys()


def test_the_manuals_values_give_the_pods_valid_settings_and_secrets_that_rotate(tmp_path):
    kinds = rendered(DOCUMENTED)
    settings = settings_in_pod(kinds, SECRET, tmp_path)
    next(tmp_path.rglob("SLACK_BOT_TOKEN")).write_text("xoxb-2")

    assert kinds["Deployment"]["spec"]["template"]["spec"]["containers"][0]["image"].endswith(f"/{IMAGE}")
    assert settings.routing.route_for("any", "task", ()).approvers
    assert (settings.port, settings.current("slack_bot_token")) == (3000, "xoxb-2")
    assert "Ingress" not in kinds


def test_http_mode_with_no_routes_file_exposes_slacks_path_alone(tmp_path):
    env = DOCUMENTED["env"] | {"HITL_SLACK_APPROVERS": "everyone"}
    keys = ["SLACK_BOT_TOKEN", "SLACK_SIGNING_SECRET", "AIRFLOW_API_TOKEN"]
    kinds = rendered({"env": env, "secret": {"keys": keys}, "ingress": {"host": "approvals.example.com"}})

    settings = settings_in_pod(kinds, SECRET | {"SLACK_SIGNING_SECRET": "signing"}, tmp_path)

    assert (settings.slack_app_token, settings.current("slack_signing_secret")) == (None, "signing")
    [path] = kinds["Ingress"]["spec"]["rules"][0]["http"]["paths"]
    assert (path["path"], path["pathType"]) == ("/slack/events", "Exact")
    assert path["backend"]["service"]["name"] == kinds["Service"]["metadata"]["name"]


def test_changing_or_adding_a_routes_file_restarts_no_pod():
    files = {"routes.toml": "[[route]]\nchannel = '#other'\n", "growth.toml": "# {{ not a template }}\n"}
    before, after = rendered(DOCUMENTED), rendered(DOCUMENTED | {"routes": {"files": files}})
    assert after["ConfigMap"]["data"] == files
    assert after["Deployment"] == before["Deployment"]


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"replica": 3}, "replica"),
        ({"routes": {"files": {"main.toml": ""}}}, "has no routes.toml"),
        ({"routes": {"files": {"routes.toml": "", "teams/growth.toml": ""}}}, "with no folder"),
        ({"routes": {"files": {"routes.toml": ""}, "existingConfigMap": "ours"}}, "keep one"),
    ],
)
def test_wrong_values_are_refused(values, says):
    done = helm("template", values)
    assert done.returncode != 0
    assert says in done.stderr


@pytest.mark.parametrize("status", [200, 302, 403])
def test_the_mwaa_script_prints_the_logins_cookie(status, monkeypatch, capsys):
    def create_web_login_token(Name):
        return {"WebServerHostname": f"{Name}.example.com", "WebToken": "web"}

    clients = {"mwaa": SimpleNamespace(create_web_login_token=create_web_login_token)}
    monkeypatch.setitem(sys.modules, "boto3", SimpleNamespace(client=clients.get))
    monkeypatch.setattr(sys, "argv", ["mwaa_token.py", "prod"])
    refused = status == 403
    with respx.mock as mwaa, pytest.raises(SystemExit, match="1") if refused else nullcontext():
        login = mwaa.post("https://prod.example.com/pluginsv2/aws_mwaa/login", data={"token": "web"})
        login.respond(status, headers={} if refused else {"Set-Cookie": "_token=bearer; Path=/; Secure"})
        runpy.run_path(str(DEPLOY / "mwaa_token.py"))
    assert capsys.readouterr().out == ("" if refused else "bearer\n")


def test_each_alert_fires_on_its_fault_and_none_on_a_healthy_bot():
    run(tool("promtool"), "test", "rules", Path(__file__).with_name("alert_cases.yaml"))


def test_the_alerts_and_the_manual_name_the_metrics_that_the_bot_has():
    def named_in(path):
        return set(re.findall(r"hitl_slack_\w+", path.read_text()))

    families = (each for each in Metrics().registry.collect() if each.name.startswith("hitl_slack"))
    exported = {each.name + ("_total" if each.type == "counter" else "") for each in families}
    assert named_in(ALERTS) <= exported
    assert named_in(CHECKOUT / "docs" / "monitoring.md") == exported
