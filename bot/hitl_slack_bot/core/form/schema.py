"""JSON Schema validation as Airflow does it, but with a CPU limit and without fetching any `$ref`."""

import json
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from time import thread_time
from typing import TYPE_CHECKING, Any

from hitl_slack_bot.core.form.patterns import matches
from hitl_slack_bot.core.form.values import identity, parts

if TYPE_CHECKING:
    from jsonschema import ValidationError

CPU_SECONDS = 0.25
_MAX_NESTED_RULES = 100

_deadline: ContextVar[float] = ContextVar("deadline")
_nesting: ContextVar[int] = ContextVar("nesting", default=0)


class Uncheckable(Exception):
    """Validation failed or timed out, so the value must not be sent."""


def violation(rules: dict[str, Any], value: Any) -> "ValidationError | None":
    if not rules:
        return None
    from jsonschema import FormatChecker
    from jsonschema.exceptions import best_match
    from referencing import Registry

    if schema_fault(rules):
        raise Uncheckable
    # Left in, `$schema` would swap our validator for the stock one at a `$ref` to the root.
    bare = {keyword: rule for keyword, rule in rules.items() if keyword != "$schema"}
    validator = _limited_validator(_dialect(rules))(bare, format_checker=FormatChecker(), registry=Registry())
    _deadline.set(thread_time() + CPU_SECONDS)
    try:
        error: ValidationError | None = best_match(validator.iter_errors(value))
    except Exception as cause:  # Whatever a keyword or a format raises here would fail the task as well.
        raise Uncheckable from cause
    return error


def schema_fault(rules: dict[str, Any]) -> str | None:
    """What makes a schema unusable, worded to follow "its rules"."""
    return _schema_fault(json.dumps(rules))


@lru_cache(maxsize=256)
def _schema_fault(text: str) -> str | None:
    from jsonschema import SchemaError

    rules = json.loads(text)
    objects = [part for part, _ in parts(rules) if isinstance(part, dict)]
    references = [part.get(keyword) for part in objects for keyword in ("$ref", "$dynamicRef")]
    if any(isinstance(target, str) and not target.startswith("#") for target in references):
        return "refer to another document, which is never fetched"
    # Either would have `jsonschema` match patterns with no timeout.
    if any(isinstance(part.get("$schema"), str) for part in objects[1:]):
        return "name a $schema below the top level"
    if {"patternProperties", "unevaluatedProperties"} <= {keyword for part in objects for keyword in part}:
        return "combine patternProperties with unevaluatedProperties"
    try:
        _dialect(rules).check_schema(rules)
    except (SchemaError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        return "are not valid JSON Schema"
    return None


def _dialect(rules: dict[str, Any]) -> Any:
    from jsonschema.validators import validator_for

    return validator_for(rules)


def _seconds_left() -> float:
    if (left := _deadline.get() - thread_time()) <= 0:
        raise TimeoutError
    return left


def _with_limits(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def check(*arguments: Any) -> list[Any]:
        _seconds_left()
        if _nesting.get() > _MAX_NESTED_RULES:
            raise RecursionError
        outer = _nesting.set(_nesting.get() + 1)
        try:
            return list(keyword(*arguments) or ())
        finally:
            _nesting.reset(outer)

    return check


@cache
def _limited_validator(dialect: Any) -> Any:
    """The dialect's validator, with time-limited versions of the keywords that could otherwise run for long."""
    from jsonschema import ValidationError, validators

    def pattern(_validator: Any, rule: str, value: Any, _schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not matches(rule, value, _seconds_left()):
            yield ValidationError("pattern")

    def pattern_properties(validator: Any, rule: dict[str, Any], value: Any, _schema: Any) -> Iterator[Any]:
        for key in value if isinstance(value, dict) else ():
            for key_pattern, inner in rule.items():
                if matches(key_pattern, key, _seconds_left()):
                    yield from validator.descend(value[key], inner, path=key)

    def additional_properties(validator: Any, rule: Any, value: Any, schema: dict[str, Any]) -> Any:
        if isinstance(value, dict) and (either := "|".join(schema.get("patternProperties", ()))):
            value = {key: inner for key, inner in value.items() if not matches(either, key, _seconds_left())}
        named = {"properties": schema.get("properties", {})}
        return dialect.VALIDATORS["additionalProperties"](validator, rule, value, named)

    def unique_items(_validator: Any, rule: bool, value: Any, _schema: Any) -> Iterator[Any]:
        if rule and isinstance(value, list) and len(set(map(identity, value))) < len(value):
            yield ValidationError("uniqueItems")

    keywords = dialect.VALIDATORS | {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
        "uniqueItems": unique_items,
    }
    extend: Callable[..., Any] = validators.extend
    return extend(dialect, {name: _with_limits(keyword) for name, keyword in keywords.items()})
