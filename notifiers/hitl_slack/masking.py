"""Finds secrets in a question with Airflow's own masker, which knows those that this task has read."""

from typing import Any, TypeGuard

from airflow.sdk._shared.secrets_masker import redact as airflow_redact

from hitl_slack import ai_operators, asking
from hitl_slack.handoff import FormPart
from hitl_slack.params import redact, strings_in


def shown_text(task: Any, name: str) -> str | None:
    """The task's subject or body, without Airflow's secrets or the defaults of its password params."""
    text = getattr(task, name, None)
    return redact(mask(text), asking.listed_params(task)) if isinstance(text, str) else None


def mask(text: str) -> str:
    return str(airflow_redact(text))


def masked_text(context: Any) -> dict[str, str]:
    """A masked copy of each text that holds a secret."""
    task = context["task"]
    texts = {"map_label": _map_label(context), **{name: getattr(task, name, None) for name in ("subject", "body")}}
    params = asking.listed_params(task)
    return {name: redact(mask(text), params) for name, text in texts.items() if _has_secret(text)}


def secret_form_parts(task: Any) -> list[FormPart]:
    if ai_operators.is_reviewing_output(task):
        output = ai_operators.editable_output(task)
        return ["params"] if redact(mask(output), asking.listed_params(task)) != output else []
    if not asking.has_form(task):
        return []
    parts: dict[FormPart, Any] = {"options": task.options, "params": task.serialized_params}
    # String by string: given a dict, the masker would also hide a harmless param for being named `token_limit`.
    return [name for name, part in parts.items() if any(map(_has_secret, strings_in(part)))]


def _has_secret(text: object) -> TypeGuard[str]:
    return isinstance(text, str) and mask(text) != text


def _map_label(context: Any) -> str | None:
    if not (template := context.get("map_index_template")):
        return None
    try:
        return str(context["dag"].get_template_env().from_string(template).render(context))
    except Exception:
        # The template may use what the task sets only once it is answered. Until then Airflow has no label either.
        return None
