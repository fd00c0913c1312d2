import json
import os
import subprocess

import pytest
from hypothesis import given, settings

from hitl_slack_bot.core.question import Answer
from hitl_slack_demo.airflow_install import install
from tests.slack.form.filling import filled_forms
from tests.support.airflow import VERSION
from tests.support.strategies import seeded

JUDGE = """
import json, sys
from airflow.sdk import Param

refused = []
for rules, value in json.load(sys.stdin):
    try:
        Param(schema=rules).resolve(value)
    except Exception:
        refused.append([rules, value])
print(json.dumps(refused))
"""


@pytest.mark.airflow
def test_airflows_own_param_accepts_whatever_a_form_accepts(tmp_path):
    accepted = []

    @settings(seeded, max_examples=500)
    @given(filled_forms())
    def collect(form):
        if isinstance(answer := form.submit(), Answer) and answer.values:
            accepted.extend([param.rules, answer.values[param.key]] for param in form.question.params)

    collect()
    control = [{"type": "string", "format": "time"}, "09:30"]

    judged = subprocess.run(
        [install(VERSION) / "bin" / "python", "-c", JUDGE],
        input=json.dumps([*accepted, control]),
        env=os.environ | {"AIRFLOW_HOME": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )

    assert len(accepted) > 100
    assert json.loads(judged.stdout.splitlines()[-1]) == [control]
