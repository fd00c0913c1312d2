"""Every block and input that the sandbox knows."""

import re

MOMENT = 1_800_000_000


def plain(text):
    return {"type": "plain_text", "text": text}


def mrkdwn(text, **more):
    return {"type": "mrkdwn", "text": text, **more}


def section(text):
    return {"type": "section", "text": plain(text)}


def option(text):
    return {"text": plain(text), "value": text.lower()}


def button(text, **more):
    return {"type": "button", "text": plain(text), "action_id": text.lower(), **more}


def actions(*elements):
    return {"type": "actions", "elements": list(elements)}


def field(label, kind, optional=False, **more):
    element = {"type": kind, "action_id": "value", **more}
    return {"type": "input", "block_id": label, "label": plain(label), "element": element, "optional": optional}


def modal(*blocks, title="Release", **more):
    return {
        "type": "modal",
        "callback_id": "form",
        "title": plain(title),
        "submit": plain("Send"),
        "blocks": list(blocks),
        **more,
    }


def words(text, **style):
    return {"type": "text", "text": text, **({"style": style} if style else {})}


def part(*elements, kind="section"):
    return {"type": f"rich_text_{kind}", "elements": list(elements)}


def rich(*parts):
    return {"type": "rich_text", "elements": list(parts)}


def table(*rows):
    return {"type": "table", "rows": [[{"type": "raw_text", "text": cell} for cell in row] for row in rows]}


REGIONS = [option("Europe"), option("Americas"), option("Asia")]
CONFIRM = {"title": plain("Reject it?"), "text": plain("The run stops."), "confirm": plain("Yes"), "deny": plain("No")}
CARD = [
    {"type": "header", "text": plain("Deploy release 4.2 to production?")},
    rich(
        part(words("All "), words("312 checks", bold=True), words(" passed on "), words("main", code=True), words(".")),
        {
            "type": "rich_text_list",
            "style": "bullet",
            "elements": [part(words("Two migrations")), part(words("No downtime", italic=True))],
        },
        {"type": "rich_text_list", "style": "ordered", "indent": 1, "offset": 2, "elements": [part(words("Nested"))]},
        part(words("Roll back within the hour if errors rise."), kind="quote"),
        part(words("deploy --version 4.2\n  --region all"), kind="preformatted"),
        part(
            {"type": "user", "user_id": "U0REQUESTER"},
            words(" asks "),
            {"type": "usergroup", "usergroup_id": "S0RELEASE"},
            words(" and "),
            {"type": "broadcast", "range": "here"},
            words(" in "),
            {"type": "channel", "channel_id": "C0DEPLOYS"},
            words(" "),
            {"type": "emoji", "name": "rocket"},
            words(" by "),
            {"type": "date", "timestamp": MOMENT, "format": "{date_num} {time}"},
            words(" "),
            {"type": "link", "url": "https://example.com/notes"},
        ),
    ),
    table(["Service", "Version"], ["api", "4.2.0"], ["worker", "4.2.1"]),
    {"type": "markdown", "text": "**Markdown** with `code`"},
    {
        "type": "section",
        "text": mrkdwn("*Bold* _italic_ ~gone~ `code` <https://example.com|a link> :white_check_mark:\n&gt; quoted"),
        "fields": [mrkdwn("*Owner*\n<@U0VIEWER>"), plain("Plain *stays* plain")],
        "accessory": {"type": "overflow", "action_id": "more", "options": [option("Snooze")]},
    },
    {"type": "image", "image_url": "https://example.com/chart.png", "alt_text": "Error rate"},
    {"type": "divider"},
    {
        "type": "context",
        "elements": [plain("release › approve"), mrkdwn(f"Due <!date^{MOMENT}^{{date_short}} at {{time}}|soon>")],
    },
    actions(
        button("Approve", style="primary", value="yes"),
        button("Reject", style="danger", confirm=CONFIRM),
        button("Respond"),
        {"type": "static_select", "action_id": "region", "placeholder": plain("Pick a region"), "options": REGIONS},
    ),
]
FORM = modal(
    field("Reason", "plain_text_input", placeholder=plain("Why now?")) | {"hint": plain("Goes in the audit log.")},
    field("Notes", "plain_text_input", True, multiline=True, initial_value="None so far"),
    field("Replicas", "number_input", is_decimal_allowed=False, initial_value="3", min_value="1", max_value="9"),
    field("Contact", "email_text_input", True),
    field("Ticket", "url_text_input", True),
    field("Day", "datepicker", initial_date="2027-01-15"),
    field("Hour", "timepicker", initial_time="09:30"),
    field("Start", "datetimepicker", initial_date_time=MOMENT),
    field("Region", "static_select", True, option_groups=[{"label": plain("World"), "options": REGIONS}]),
    field("Mirrors", "multi_static_select", True, options=REGIONS, initial_options=REGIONS[:1]),
    field("Table", "external_select", True, min_query_length=1),
    field("Tables", "multi_external_select", True, min_query_length=1),
    field("Speed", "radio_buttons", options=[option("Slow") | {"description": plain("One at a time")}, option("Fast")]),
    field("Checks", "checkboxes", True, options=[option("Smoke"), option("Load")], initial_options=[option("Load")]),
)


def serve_form(bolt):
    """Make a Bolt app open FORM from CARD. Gives the list in which the clicks and submissions gather."""
    received = []

    @bolt.action("respond")
    async def open_form(ack, body, client):
        await ack()
        await client.views_open(trigger_id=body["trigger_id"], view=FORM)

    @bolt.action(re.compile("approve|reject|region|more"))
    async def note_click(ack, body):
        received.append(body)
        await ack()

    @bolt.options("value")
    async def suggest(ack, body):
        await ack(options=[option(name) for name in ("orders", "owners", "users") if body["value"] in name])

    @bolt.view("form")
    async def take_form(ack, body, view):
        if view["state"]["values"]["Reason"]["value"]["value"] == "no":
            await ack(response_action="errors", errors={"Reason": "Say more."})
        else:
            received.append(body)
            await ack()

    @bolt.command("/approvals")
    async def list_requests(ack):
        await ack("Nothing is waiting.")

    @bolt.event("app_home_opened")
    async def publish(event, client):
        await client.views_publish(user_id=event["user"], view={"type": "home", "blocks": [section("Inbox"), CARD[-1]]})

    return received
