"""What one person's screen shows, as JSON for the page to draw."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ..client import Client
from ..model import Message, View
from ..validation.checks import Json

MOST_MESSAGES = 200
_markdown = MarkdownIt("js-default")


def screen_of(client: Client, channel_id: str, thread_ts: str) -> Json:
    workspace = client.workspace
    visible = [each for each in workspace.channels.values() if each.is_visible_to(client.person)]
    channel = next((each for each in visible if each.id == channel_id), visible[0])
    ephemerals = [each for each in workspace.ephemerals[client.id] if each.channel == channel.id]
    parent = channel.by_ts.get(thread_ts)

    def shown(messages: list[Message], thread: str | None) -> list[Json]:
        private = [each for each in ephemerals if each.thread_ts == thread]
        return [_message(each) for each in sorted(messages + private, key=lambda each: each.ts)[-MOST_MESSAGES:]]

    return {
        "version": workspace.version,
        "me": client.id,
        "app": workspace.app.user_id,
        "people": {
            person.id: {"name": person.name, "zone": person.time_zone, "active": not (person.bot or person.deactivated)}
            for person in workspace.people.values()
        },
        "groups": {group.id: group.handle for group in workspace.groups.values()},
        "channels": [
            {"id": each.id, "name": each.name, "kind": each.kind, "archived": each.archived, "count": len(each.by_ts)}
            for each in visible
        ],
        "direct": workspace.direct_channel(client.id).id,
        "channel": channel.id,
        "messages": shown(channel.messages, None),
        "thread": [_message(parent), *shown(parent.replies, parent.ts)] if parent else None,
        "home": _view(client.home) if client.home else None,
        "modals": [_view(view) for view in workspace.modals[client.id]],
    }


def _message(message: Message) -> Json:
    private = {"channel": message.channel, "ephemeral": bool(message.only_for)}
    return message.as_json() | private | {"blocks": _drawable(message.blocks)}


def _view(view: View) -> Json:
    return view.as_json() | {"errors": view.errors}


def _drawable(blocks: list[Json]) -> list[Json]:
    return [
        block | {"tree": _tree(SyntaxTreeNode(_markdown.parse(block["text"])))}
        if block["type"] == "markdown"
        else block
        for block in blocks
    ]


def _tree(node: SyntaxTreeNode) -> Json:
    """Markdown goes to the page as a tree, so that the page never has to parse HTML."""
    children = [_tree(child) for child in node.children]
    if node.is_root:
        return {"tag": "div", "children": children}
    tag = "pre" if node.type in ("fence", "code_block") else node.tag if node.tag not in ("", "img") else "span"
    return {"tag": tag, "href": node.attrs.get("href"), "children": children or [node.content]}
