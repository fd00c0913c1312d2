"""Every DAG that the docs show asks its question on a real Airflow, and takes an answer that the bot would send."""

from dataclasses import replace

import pytest

from hitl_slack_bot.core.form.answers import default_answer, problems
from hitl_slack_bot.sources.hitl.rows import read_snapshot
from tests.dags._doc_samples import DAG_SAMPLES

pytestmark = pytest.mark.core_flow

TYPED = {"docs_drop_table": {"reason": "Replaced by orders_v2"}}


@pytest.fixture(scope="module")
def answered(airflow):
    """DAG id -> its question and task. All are answered before any is awaited, so that the waits overlap."""
    tasks = {dag_id: airflow.trigger(dag_id, {"order": 7}).task("approve") for dag_id in DAG_SAMPLES}
    found = {}
    for dag_id, task in tasks.items():
        task.wait_until_answerable()
        question = read_snapshot(task.request()).question
        # Some samples need two people, and `admin` may answer past the guard.
        task.answer("Approve", default_answer(question, ("Approve",)).values | TYPED.get(dag_id, {}), user="admin")
        found[dag_id] = question, task
    return found


@pytest.mark.parametrize("dag_id", DAG_SAMPLES)
def test_the_sample_runs_to_its_end(answered, dag_id):
    _, task = answered[dag_id]
    task.wait_for_state("success")
    assert task.xcom()["params_input"].items() >= TYPED.get(dag_id, {}).items()


def test_a_later_task_reads_who_decided(answered):
    _, task = answered["docs_wire_transfer"]
    transfer = replace(task, task_id="transfer")
    transfer.wait_for_state("success")
    assert transfer.xcom() == ["admin"]


def test_the_required_field_must_be_filled_in_to_approve_but_not_to_reject(answered):
    question, _ = answered["docs_drop_table"]
    assert problems(question, default_answer(question, ("Approve",)))
    assert not problems(question, default_answer(question, ("Reject",)))
