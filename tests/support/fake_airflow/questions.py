"""A question as Airflow stores it, and which answers it takes."""

import jsonschema


def param(value, description=None, **schema):
    return {"value": value, "description": description, "schema": schema}


def as_stored(question):
    stored = {key: list(value) if isinstance(value, tuple) else value for key, value in question.items()}
    if "assignees" in stored:
        stored["assigned_users"] = [
            user if isinstance(user, dict) else {"id": user, "name": user} for user in stored.pop("assignees")
        ]
    if "params" in stored:
        stored["params"] = {
            key: {"description": None, **field} if isinstance(field, dict) and "schema" in field else param(field)
            for key, field in (stored["params"] or {}).items()
        }
    return stored


def offers(question, options):
    return set(options) <= set(question["options"]) and (question["multiple"] or len(options) == 1)


def accepts(question, values):
    if not (values and (params := question["params"])):
        return True
    checker = jsonschema.FormatChecker()
    return values.keys() == params.keys() and all(
        jsonschema.Draft202012Validator(params[key]["schema"], format_checker=checker).is_valid(value)
        for key, value in values.items()
    )
