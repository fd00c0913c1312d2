"""check_dag. Runs in Airflow's Python, which has no pytest."""

import re
import runpy
from datetime import timedelta
from pathlib import Path
from unittest import TestCase
from unittest.mock import patch

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import ApprovalOperator, HITLBranchOperator
from airflow.sdk import DAG, Param, TaskGroup

from hitl_slack import SlackHITLNotifier, check_dag

ROOT = Path(__file__).parents[3]
ASK = {"task_id": "ask", "subject": "Go?", "response_timeout": timedelta(hours=1)}


def findings(auth_manager=None, **arguments):
    with DAG("checked") as dag:
        ApprovalOperator(**ASK | arguments)
    return "\n".join(check_dag(dag, auth_manager=auth_manager))


class CheckDag(TestCase):
    def test_a_sound_task_has_no_findings(self):
        self.assertEqual(findings(params={"note": Param(None, type=["null", "string"])}), "")

    def test_each_fault_is_named(self):
        self.assertIn("ask: has no timeout", findings(response_timeout=None))
        self.assertIn("'n' has no default", findings(params={"n": Param(type="integer")}))
        for key, wrong in [("type", "str"), ("pattern", "(")]:
            self.assertIn(f"Mend $.{key}.", findings(params={"n": Param("x", **{key: wrong})}))
        self.assertIn("'key' is a password", findings(params={"key": Param("", format="password")}))
        self.assertIn("more than the 45 params", findings(params={f"p{n}": n for n in range(46)}))

    def test_an_approving_default_under_a_rule_about_who_must_agree_is_named(self):
        part = {"name": "Finance", "approvers": "{{ params.who }}"}
        for name, value in [("approvals", 2), ("approvals", "{{ n }}"), ("self_approval", False), ("sign_off", [part])]:
            notifiers = [SlackHITLNotifier(**{name: value})]
            self.assertIn(f"'Approve', which goes round {name}.", findings(defaults="Approve", notifiers=notifiers))
            self.assertEqual(findings(defaults="Reject", notifiers=notifiers), "")
        self.assertEqual(findings(defaults="Approve", notifiers=[SlackHITLNotifier(approvals=1, confirm=True)]), "")

    def test_a_default_that_breaks_its_schema_is_named_without_its_value(self):
        for param, rule in [
            (Param(None, type="string"), "type"),
            (Param("", type="string", minLength=5), "minLength"),
            (Param("hunter2", type="string", format="date"), "format"),
        ]:
            found = findings(params={"n": param})
            self.assertIn(f"'n' has a default that breaks its schema's '{rule}'", found)
            self.assertNotIn("hunter2", found)
        self.assertIn("outside its schema", findings(params={"n": Param(1, schema={"$ref": "other.json"})}))

    def test_an_assignee_id_must_fit_the_auth_manager(self):
        for manager, good, bad in [("fab", "7", "a@example.com"), ("simple", "approver", "7"), ("fab", "7", 7)]:
            self.assertEqual(findings(manager, assigned_users={"id": good, "name": "x"}), "")
            self.assertIn("will match nobody", findings(manager, assigned_users={"id": bad, "name": "x"}))

    def test_branches_may_name_a_downstream_task_or_group(self):
        with DAG("checked") as dag:
            ask = HITLBranchOperator(**ASK, options=["A", "group", "aside", "typo"], options_mapping={"A": "a"})
            with TaskGroup("group") as group:
                EmptyOperator(task_id="inner")
            EmptyOperator(task_id="aside")
            ask >> [EmptyOperator(task_id="a"), group]

        aside, typo = check_dag(dag)
        self.assertRegex(aside, "'aside'.*skips every branch")
        self.assertRegex(typo, "'typo'.*fails the task")

    def test_mapped_tasks_are_checked(self):
        with DAG("checked") as dag:
            ApprovalOperator.partial(task_id="endless").expand(subject=["Go?"])
            ApprovalOperator.partial(task_id="timed", subject="Go?").expand(response_timeout=[timedelta(hours=1)])

        self.assertEqual([finding.partition(":")[0] for finding in check_dag(dag)], ["endless"])

    def test_the_example_dags_are_sound(self):
        files = list((ROOT / "demo/hitl_slack_demo/dags").glob("[!_]*.py"))
        self.assertTrue(files)
        for file in files:
            dags = []
            with self.subTest(file.name), patch.object(DAG, "__enter__", _noting(dags)):
                runpy.run_path(str(file))
                self.assertEqual([check_dag(dag) for dag in dags], [[]])

    def test_the_manuals_samples_run(self):
        pages = "".join((ROOT / page).read_text() for page in ("README.md", "docs/writing-dags.md", "docs/forms.md"))
        samples = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
        names = {"__name__": "sample"}
        for sample in samples:
            exec(compile(sample, __file__, "exec"), names)
            if "test_requests_are_safe" in names:
                names["test_requests_are_safe"]()
        self.assertIn("test_requests_are_safe", names)


def _noting(dags, enter=DAG.__enter__):
    def note(dag):
        dags.append(dag)
        return enter(dag)

    return note
