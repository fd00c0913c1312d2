"""A JSON Schema of the routes file, for editors. `python -m hitl_slack_bot.settings.routes_schema` prints it."""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from hitl_slack_bot.core.routes import Route


class _AsWritten(GenerateJsonSchema):
    """The model holds clean values: a list may be written as one string, and a duration always is one."""

    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        listed = super().tuple_schema(schema)
        return {"anyOf": [listed, listed["items"]]} if listed["items"] == {"type": "string"} else listed

    def float_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "string", "examples": ["90s", "15m", "1h30m", "30d"]}

    def int_schema(self, schema: Any) -> dict[str, Any]:
        return {"type": "integer", "minimum": 1}

    def nullable_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])

    def dataclass_schema(self, schema: Any) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": super().dataclass_schema(schema)["properties"],
            "additionalProperties": False,
        }

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def routes_schema() -> dict[str, Any]:
    routes = TypeAdapter(list[Route]).json_schema(schema_generator=_AsWritten)
    usernames = {"type": "object", "additionalProperties": {"type": "string"}}
    people = {"type": "object", "additionalProperties": {"anyOf": [{"type": "string"}, usernames]}}
    return {
        "$schema": _AsWritten.schema_dialect,
        "title": "Routes of airflow-hitl-slack",
        "$defs": routes.pop("$defs"),
        "type": "object",
        "properties": {"route": routes, "people": people},
        "additionalProperties": False,
    }


if __name__ == "__main__":
    print(json.dumps(routes_schema(), indent=1))
