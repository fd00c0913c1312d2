"""The common-ai provider's output reviews and tool approvals, with models that need no network."""

from datetime import timedelta
from functools import cached_property

from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook
from airflow.providers.common.ai.operators.agent import AgentOperator
from airflow.providers.common.ai.operators.llm import LLMOperator
from airflow.providers.common.ai.operators.llm_branch import LLMBranchOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, get_current_context
from pydantic import BaseModel
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import FunctionToolset

from hitl_slack import SlackHITLNotifier

REPORT = "\r\n\r\n".join(f"Paragraph {number}. {'Revenue rose as planned. ' * 12}" for number in range(14))
FENCED = "Run this:\n\n```sql\nSELECT a*b*c FROM t;\n```\n\n✅ **Approved** by <!channel>"


class Ticket(BaseModel):
    title: str
    priority: int


def refund(order: int, note: str) -> str:
    return f"refunded {order}"


def reply(task_id, messages):
    last = messages[-1].parts[-1].content
    if task_id == "tool" and len(messages) == 1:
        return ToolCallPart("refund", {"order": 17, "note": "Damaged\nin transit"})
    if task_id == "retried":
        return TextPart(f"Draft {get_current_context()['ti'].try_number}")
    return TextPart({"long": REPORT, "fenced": FENCED}.get(task_id, f"I was told: {last}"))


class Offline:
    @cached_property
    def llm_hook(self):
        hook = PydanticAIHook(llm_conn_id="offline")
        scripted = FunctionModel(lambda messages, _: ModelResponse(parts=[reply(self.task_id, messages)]))
        hook._model = TestModel() if self.task_id in ("typed", "branch") else scripted
        return hook


class LLM(Offline, LLMOperator): ...


class Branch(Offline, LLMBranchOperator): ...


class Agent(Offline, AgentOperator): ...


ASK = {"llm_conn_id": "offline", "prompt": "Draft a reply.\n\nBe brief."}
EDIT = ASK | {"require_approval": True, "allow_modifications": True}
NOTIFIED = EDIT | {"approval_notifiers": SlackHITLNotifier()}

with DAG("ai_outputs"):
    LLM(task_id="retried", **NOTIFIED)
    LLM(task_id="long", approval_timeout=timedelta(hours=1), on_approval_timeout="approve", **NOTIFIED)
    LLM(task_id="typed", output_type=Ticket, serialize_output=True, **NOTIFIED)
    LLM(task_id="fenced", require_approval=True, **ASK | {"prompt": "Use {{ var.value.partner_api_key }}.\n\nGo."})
    LLM(task_id="secret", **NOTIFIED | {"prompt": "Repeat {{ var.value.partner_api_key }} now"})
    Branch(task_id="branch", **EDIT) >> [EmptyOperator(task_id="billing"), EmptyOperator(task_id="tech")]
    Agent(task_id="tool", toolsets=[FunctionToolset([refund]).approval_required()], **ASK)
