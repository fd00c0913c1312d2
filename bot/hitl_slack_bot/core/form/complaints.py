"""Why a value is refused, in plain words that never repeat the value."""

from typing import TYPE_CHECKING, Any

from hitl_slack_bot.core.form.schema import Uncheckable, violation
from hitl_slack_bot.core.form.values import transport_fault

if TYPE_CHECKING:
    from jsonschema import ValidationError

UNCHECKABLE = "This could not be checked against the field's rules. Try a simpler value, or answer in Airflow."

FORMATS = {
    "date": "a date such as 2027-01-31",
    "time": "a time such as 09:30:00",
    "duration": "an ISO 8601 duration such as PT30M or P1DT12H",
    "email": "an e-mail address",
    "idn-email": "an e-mail address",
    "idn-hostname": "a host name",
    "ipv4": "an IPv4 address such as 192.0.2.1",
    "ipv6": "an IPv6 address such as 2001:db8::1",
    "regex": "a regular expression",
    "uuid": "a UUID with its hyphens",
}
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list in [ ]",
    "object": "a JSON object in { }",
    "null": "null",
}
_KEYWORDS = {
    "minimum": "Enter {} or more.",
    "maximum": "Enter {} or less.",
    "exclusiveMinimum": "Enter more than {}.",
    "exclusiveMaximum": "Enter less than {}.",
    "multipleOf": "Enter a multiple of {}.",
    "minLength": "Enter {} or more characters.",
    "maxLength": "Enter {} or fewer characters.",
    "minItems": "Give {} or more items.",
    "maxItems": "Give {} or fewer items.",
    "minProperties": "Give {} or more keys.",
    "maxProperties": "Give {} or fewer keys.",
    "pattern": "Enter text that matches the pattern {}",
    "uniqueItems": "Give each item only once.",
    "enum": "Use one of the allowed values.",
    "const": "This value is fixed and cannot be changed.",
    "additionalProperties": "Remove the keys that this field does not know.",
}


def complaint(rules: dict[str, Any], value: Any) -> str | None:
    """None only if Airflow's task would take this value."""
    if fault := transport_fault(value):
        return fault
    try:
        error = violation(rules, value)
    except Uncheckable:
        return UNCHECKABLE
    return None if error is None else _location(rules, error) + _advice(error)


def _advice(error: "ValidationError") -> str:
    rule: Any = error.validator_value
    match error.validator:
        case "type":
            names = rule if isinstance(rule, list) else [rule]
            return f"Enter {' or '.join(_TYPES.get(str(name), 'another type') for name in names)}."
        case "format":
            return f"Enter {FORMATS.get(rule, f'a valid {rule}')}."
        case "required" if isinstance(rule, list) and isinstance(error.instance, dict):
            return f"Add the missing keys: {', '.join(key for key in rule if key not in error.instance)}."
        case keyword:
            return _KEYWORDS.get(str(keyword), f"This breaks the field's “{keyword or 'false'}” rule.").format(rule)


def _location(rules: dict[str, Any], error: "ValidationError") -> str:
    """Where in the value the error is. A key that the schema does not name was typed, so it is not repeated."""
    named = {*rules.get("properties", ()), *error.absolute_schema_path}
    steps = [
        f"item {step + 1}" if isinstance(step, int) else f"“{step}”" if step in named else "one of the keys"
        for step in error.absolute_path
    ]
    return f"In {', '.join(steps)}: " if steps else ""
