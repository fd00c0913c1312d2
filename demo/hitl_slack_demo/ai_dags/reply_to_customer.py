"""An agent drafts a reply, and people review it until it is right. One of the bot's routes picks it up."""

from datetime import timedelta
from functools import cached_property

from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook
from airflow.providers.common.ai.operators.agent import AgentOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel


def write(messages: list[ModelMessage], _info: AgentInfo) -> ModelResponse:
    """Stands in for a language model. It knows a few words, and adds any other feedback as a postscript."""
    _, *feedback = (part.content for each in messages for part in each.parts if isinstance(part, UserPromptPart))
    opening = (
        "Your order 1017 was delayed at our warehouse, where a scanner failed during the busiest week of the year."
    )
    offer, postscripts = "It will arrive on Friday.", []
    apology = ""
    for asked in feedback:
        understood = [word for word in ("apolog", "sorry", "short", "refund") if word in asked.lower()]
        if "apolog" in understood or "sorry" in understood:
            apology = "We are sorry to have kept you waiting. "
        if "short" in understood:
            opening = "Your order 1017 was delayed."
        if "refund" in understood:
            offer = "It will arrive on Friday, and we have refunded the $12 delivery charge."
        if not understood:
            postscripts.append(f"P.S. {asked}")
    paragraphs = ["Dear Ms Okafor,", f"{apology}{opening} {offer}", "Customer Support", *postscripts]
    return ModelResponse(parts=[TextPart("\n\n".join(paragraphs))])


class OfflineHook(PydanticAIHook):
    def get_conn(self) -> FunctionModel:
        return FunctionModel(write)


class OfflineAgentOperator(AgentOperator):
    """So that the demo needs no key and no network. A real DAG uses AgentOperator itself."""

    @cached_property
    def llm_hook(self) -> OfflineHook:
        return OfflineHook(llm_conn_id=self.llm_conn_id)


with DAG("reply_to_customer", tags=["ai"]):
    draft = OfflineAgentOperator(
        task_id="write_reply",
        prompt="Reply to the customer who asks where order 1017 is.",
        llm_conn_id="llm",
        enable_hitl_review=True,
        hitl_poll_interval=1,
        hitl_timeout=timedelta(hours=8),
    )
    draft >> EmptyOperator(task_id="send")
