"""The example DAGs do what they say once they are answered."""

import pytest


@pytest.fixture(scope="module")
def runs(airflow):
    return {dag: airflow.trigger(dag) for dag in ("publish_report", "plan_rollout", "handle_bad_rows", "scale_cluster")}


def answer(task, *answer):
    task.wait_until_answerable()
    task.answer(*answer)
    task.wait_for_state("success")


def result(task):
    task.wait_for_state("success")
    return task.xcom()


def test_the_report_names_its_approver(runs):
    answer(runs["publish_report"].task("approve"), "Approve")

    assert result(runs["publish_report"].task("publish")) == "Published, approved by approver"


def test_the_rollout_gets_the_forms_values(runs):
    values = {"region": "us-east", "traffic": 25, "auto_rollback": False, "start_on": "2027-02-01", "note": ""}
    answer(runs["plan_rollout"].task("plan"), "Start rollout", values)

    assert result(runs["plan_rollout"].task("roll_out")) == values


def test_only_the_chosen_branch_runs(runs):
    answer(runs["handle_bad_rows"].task("decide"), "Quarantine the file")

    assert runs["handle_bad_rows"].task("quarantine").wait_for_state("success", "skipped") == "success"
    assert runs["handle_bad_rows"].task("load_rest").state() == "skipped"


def test_the_callback_sees_the_answer(airflow, runs):
    answer(task := runs["scale_cluster"].task("choose_size"), "16 workers")

    assert airflow.wait_for(lambda: "16 workers, chosen by approver" in task.log(), "the callback", 30)
