"""The app asks for the scopes that the code needs, and no others."""

import ast
import re
from pathlib import Path

from hitl_slack_bot.commands.doctor.slack import SCOPES
from hitl_slack_demo.sandbox import manifest
from hitl_slack_demo.sandbox.api import METHODS
from hitl_slack_demo.sandbox.api.conversations import SCOPE_FAMILY

ROOT = Path(__file__).parents[2]
METHOD = re.compile(r"(apps|auth|blocks|bots|chat|conversations|files|pins|reactions|usergroups|users|views)\.[\w.]+")
# Their scope depends on the kind of conversation.
BY_KIND = {
    "conversations.history": "history",
    "conversations.replies": "history",
    "conversations.info": "read",
    "conversations.list": "read",
    "users.conversations": "read",
}


def test_the_manifest_and_the_doctor_name_exactly_the_scopes_that_the_code_needs():
    files = [file for folder in ("bot", "notifiers") for file in (ROOT / folder).rglob("*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    methods = set(filter(METHOD.fullmatch, texts)) | {name for name in METHODS if name.replace(".", "_") in attributes}
    families = {SCOPE_FAMILY[kind] for text in texts for kind in text.split(",") if kind in SCOPE_FAMILY}

    needed = {METHODS[name].scope for name in methods} - {None}
    needed |= {f"{family}:{BY_KIND[name]}" for name in methods & BY_KIND.keys() for family in families}
    needed |= {"commands"} if "command" in attributes else set()
    assert manifest.SCOPES == needed == SCOPES
