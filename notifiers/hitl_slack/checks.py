"""Finds what is unsafe in a DAG's HITL tasks."""

import re
from collections.abc import Iterator
from typing import Any

from airflow.configuration import conf
from airflow.providers.standard.operators.hitl import ApprovalOperator, HITLBranchOperator, HITLOperator
from jsonschema import FormatChecker, SchemaError, ValidationError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from hitl_slack import ai_operators
from hitl_slack.arguments import as_list, has_template, read_rules
from hitl_slack.decision import is_rejection
from hitl_slack.names import is_email
from hitl_slack.notifier import SlackHITLNotifier
from hitl_slack.params import MAX_FIELDS, is_secret
from hitl_slack.published import GUARDED
from hitl_slack.rules import Rules, read_keys

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def check_dag(dag: Any, *, auth_manager: str | None = None) -> list[str]:
    """One line for each finding, so a test can `assert check_dag(dag) == []`.

    :param auth_manager: "simple", "fab" or "keycloak", where production's differs from `[core] auth_manager` here.
    """
    if auth_manager and auth_manager.strip().lower() not in ("simple", "fab", "keycloak"):
        raise ValueError(f"auth_manager is {auth_manager!r}: write simple, fab or keycloak")
    return [finding for task in dag.tasks for finding in check_task(task, auth_manager)]


def check_task(task: Any, auth_manager: str | None = None) -> list[str]:
    manager = (auth_manager or conf.get("core", "auth_manager").rpartition(".")[2]).strip().lower()
    findings = [*_check_output_review(task, manager), *_check_tool_approval(task, manager), *_check_review_chat(task)]
    if issubclass(_operator_class(task), HITLOperator):
        findings += [
            *_check_branches(task),
            *_check_timeout(task),
            *_check_rules(task),
            *_check_params(task),
            *_check_assignees(task, manager),
        ]
    return [f"{task.task_id}: {finding}" for finding in findings]


def failing_options(task: Any) -> list[str]:
    """Branch options that name nothing in the DAG. Choosing one fails the task."""
    return [option for option, targets in _branches(task).items() if not targets]


def _branches(task: Any) -> dict[str, set[str]]:
    """Each option, and the tasks that it names. Empty if the operator does not branch in the standard way."""
    standard = getattr(_operator_class(task), "execute_complete", None) is HITLBranchOperator.execute_complete
    if not standard or _is_expanded(task, "options_mapping"):
        return {}
    mapping = _argument(task, "options_mapping") or {}
    return {option: _named(task.dag, mapping.get(option, option)) for option in _argument(task, "options") or []}


def _named(dag: Any, name: str) -> set[str]:
    if group := dag.task_group_dict.get(name):
        return {root.task_id for root in group.roots}
    return {name} if name in dag.task_dict else set()


def _check_branches(task: Any) -> Iterator[str]:
    for option, targets in _branches(task).items():
        if not targets & task.downstream_task_ids:
            effect = "skips every branch" if targets else "fails the task"
            yield (
                f"option {option!r} leads to no task directly downstream, so choosing it {effect}. "
                "Name a downstream task, or map the option to one with options_mapping."
            )


def _check_timeout(task: Any) -> Iterator[str]:
    if not any(_argument(task, name) or _is_expanded(task, name) for name in ("response_timeout", "execution_timeout")):
        yield "has no timeout, so it can wait for ever. Set response_timeout (execution_timeout in older providers)."


def _check_output_review(task: Any, manager: str) -> Iterator[str]:
    reviews = _argument(task, "require_approval") or getattr(_argument(task, "decision_policy"), "reviews", False)
    if not (ai_operators.can_review_output(_operator_class(task)) and reviews):
        return
    if not (_argument(task, "approval_timeout") or _is_expanded(task, "approval_timeout")):
        yield "has no timeout, so its review can wait for ever. Set approval_timeout."
    if _argument(task, "on_approval_timeout") == "approve" and (rules := _guarded_by(task, "approval_notifiers")):
        yield f"a timeout approves the output, which goes round {', '.join(rules)}. Change on_approval_timeout."
    yield from _check_assignees(task, manager, "approval_assigned_users")


def _check_tool_approval(task: Any, manager: str) -> Iterator[str]:
    if not hasattr(_operator_class(task), "resume_after_tool_approval"):
        return
    has_timeout = _argument(task, "tool_approval_timeout") or _is_expanded(task, "tool_approval_timeout")
    if not has_timeout and any(map(ai_operators.has_gated_tools, as_list(_argument(task, "toolsets")))):
        yield "has no timeout, so a tool's approval can wait for ever. Set tool_approval_timeout."
    yield from _check_assignees(task, manager, "tool_approval_assigned_users")


def _guarded_by(task: Any, argument: str) -> list[str]:
    notifiers = [each for each in as_list(_argument(task, argument)) if isinstance(each, SlackHITLNotifier)]
    return list(dict.fromkeys(rule for notifier in notifiers for rule in _guarded(notifier.rules)))


def _check_rules(task: Any) -> Iterator[str]:
    rules = _guarded_by(task, "notifiers")
    is_approval = issubclass(_operator_class(task), ApprovalOperator)
    options = ["Approve", "Reject"] if is_approval else as_list(_argument(task, "options"))
    defaults = as_list(_argument(task, "defaults"))
    if rules and defaults and not is_rejection(options, _argument(task, "multiple"), defaults):
        yield (
            f"a timeout takes the default {defaults[0]!r}, which goes round {', '.join(rules)}. "
            f"Remove the default{', or make it Reject' if is_approval else ''}."
        )


def _guarded(written: dict[str, Any]) -> list[str]:
    """A rule that is a template may turn out to be set."""
    fixed = Rules(**read_keys(Rules, read_rules(written))).guarded
    return [rule for rule in GUARDED if rule in fixed or has_template(written.get(rule))]


def _check_review_chat(task: Any) -> Iterator[str]:
    if not _argument(task, "enable_hitl_review"):
        return
    if not any(_argument(task, name) or _is_expanded(task, name) for name in ("hitl_timeout", "execution_timeout")):
        yield "has no timeout, so its review can hold a worker for ever. Set hitl_timeout."
    if _argument(task, "max_hitl_iterations") == 1:
        yield "allows one draft, so asking for changes fails the task. Raise max_hitl_iterations."


def _check_params(task: Any) -> Iterator[str]:
    params = {key: task.params.get_param(key) for key in task.params}
    # A mapped task still holds the DAG's params, which its operator will drop.
    params = {key: param for key, param in params.items() if getattr(param, "source", None) != "dag"}
    for key, param in params.items():
        has_default = param.value is None or param.dump()["value"] is not None
        if not has_default:
            yield f"param {key!r} has no default, which fails the task before it asks. Give it one."
        try:
            validator = validator_for(param.schema)
            validator.check_schema(param.schema)
            if has_default:
                # The empty registry keeps a $ref from being fetched over the network.
                validator(param.schema, format_checker=FormatChecker(), registry=Registry()).validate(param.value)
        except SchemaError as error:
            yield f"param {key!r} has a schema that is not valid, so it cannot be answered. Mend {error.json_path}."
        except ValidationError as error:
            yield (
                f"param {key!r} has a default that breaks its schema's {error.validator!r}, which fails the task "
                "before it asks. Give it a valid one."
            )
        except Unresolvable:
            yield f"param {key!r} has a $ref to something outside its schema, so Slack gets only a link. Inline it."
        if is_secret(param.schema):
            yield f"param {key!r} is a password, so Slack gets only a link. Keep secrets in a Connection."
    if len(params) > MAX_FIELDS:
        yield f"has more than the {MAX_FIELDS} params that a Slack form holds, so Slack gets only a link. Split it."


def _check_assignees(task: Any, manager: str, argument: str = "assigned_users") -> Iterator[str]:
    assigned = _argument(task, argument) or []
    for user in [assigned] if isinstance(assigned, dict) else assigned:
        if expected := _expected_id(user.get("id"), manager):
            yield f"assignee id {user.get('id')!r} will match nobody. Use {expected}."


def _expected_id(given: Any, manager: str) -> str | None:
    if not isinstance(given, str):
        return "the user's id as a string"
    if manager.startswith("fab") and not given.isdecimal():
        return "the user's number in FAB, such as '7', not a name or an e-mail"
    if manager.startswith("keycloak") and not (_UUID.fullmatch(given) or given.startswith("f:")):
        return "the user's id in Keycloak (`sub`)"
    if manager.startswith("simple") and (given.isdecimal() or is_email(given)):
        usernames = [entry.partition(":")[0] for entry in conf.getlist("core", "simple_auth_manager_users")]
        return None if given in usernames else "a username from [core] simple_auth_manager_users"
    return None


def _operator_class(task: Any) -> type:
    return task.operator_class if _is_mapped(task) and isinstance(task.operator_class, type) else type(task)


def _is_mapped(task: Any) -> bool:
    return hasattr(task, "partial_kwargs")


def _argument(task: Any, name: str) -> Any:
    return task.partial_kwargs.get(name) if _is_mapped(task) else getattr(task, name, None)


def _is_expanded(task: Any, name: str) -> bool:
    """Whether the argument may come only when a mapped task runs."""
    if not _is_mapped(task) or task.partial_kwargs.get(name):
        return False
    expanded = task.expand_input.value
    rows = expanded if isinstance(expanded, list) else [expanded]
    return any(not isinstance(row, dict) or name in row for row in rows)
