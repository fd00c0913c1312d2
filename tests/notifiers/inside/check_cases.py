"""check_dag. Runs in Airflow's Python, which has no pytest."""

import re
import runpy
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from unittest import TestCase, skipUnless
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

    @skipUnless(find_spec("pydantic_ai"), "this Airflow is installed without the common-ai provider")
    def test_a_review_chat_needs_a_timeout_and_a_second_draft(self):
        from airflow.providers.common.ai.operators.agent import AgentOperator

        reviewed, hour = {"llm_conn_id": "llm", "enable_hitl_review": True}, timedelta(hours=1)
        with DAG("checked") as dag:
            AgentOperator(task_id="unreviewed", prompt="Hi", llm_conn_id="llm")
            AgentOperator(task_id="sound", prompt="Hi", hitl_timeout=hour, **reviewed)
            AgentOperator(task_id="once", prompt="Hi", hitl_timeout=hour, max_hitl_iterations=1, **reviewed)
            AgentOperator.partial(task_id="mapped", **reviewed).expand(prompt=["Hi"])
        found = [finding.partition(",")[0] for finding in check_dag(dag)]
        self.assertEqual(found, ["once: allows one draft", "mapped: has no timeout"])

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


@skipUnless(find_spec("pydantic_ai"), "needs the common-ai provider")
class CheckAiOperators(TestCase):
    def findings(self, operator, **arguments):
        with DAG("checked") as dag:
            operator(task_id="ask", prompt="Go?", llm_conn_id="llm", **arguments)
            operator.partial(task_id="mapped", llm_conn_id="llm", **arguments).expand(prompt=["Go?"])
        found = check_dag(dag, auth_manager="fab")
        self.assertEqual(
            found[len(found) // 2 :], [each.replace("ask:", "mapped:") for each in found[: len(found) // 2]]
        )
        return "\n".join(found)

    def test_an_output_review(self):
        from airflow.providers.common.ai.operators.llm import LLMOperator

        timed = {"require_approval": True, "approval_timeout": timedelta(hours=1)}
        signed = timed | {"approval_notifiers": SlackHITLNotifier(approvals=2)}
        self.assertEqual(self.findings(LLMOperator) + self.findings(LLMOperator, **signed), "")
        self.assertIn("Set approval_timeout", self.findings(LLMOperator, require_approval=True))
        self.assertIn("goes round approvals", self.findings(LLMOperator, **signed, on_approval_timeout="approve"))
        assigned = {"id": "a@example.com", "name": "x"}
        self.assertIn("match nobody", self.findings(LLMOperator, **timed, approval_assigned_users=assigned))

    def test_a_tool_approval(self):
        from airflow.providers.common.ai.operators.agent import AgentOperator
        from pydantic_ai.toolsets import FunctionToolset

        def refund() -> None: ...

        free, gated = FunctionToolset([refund]), FunctionToolset([refund], requires_approval=True)
        self.assertEqual(self.findings(AgentOperator, toolsets=[free]), "")
        self.assertEqual(self.findings(AgentOperator, toolsets=[gated], tool_approval_timeout=timedelta(hours=1)), "")
        for toolset in (gated.prefixed("shop"), free.approval_required()):
            self.assertIn("Set tool_approval_timeout", self.findings(AgentOperator, toolsets=[toolset]))
        assigned = {"id": "a@example.com", "name": "x"}
        self.assertIn("match nobody", self.findings(AgentOperator, tool_approval_assigned_users=assigned))


def _noting(dags, enter=DAG.__enter__):
    def note(dag):
        dags.append(dag)
        return enter(dag)

    return note
