"""The page, as a person uses it."""

import aiohttp
import pytest
from playwright.async_api import expect

from hitl_slack_demo.sandbox.default import APPROVER
from tests.demo.sandbox.gallery import CARD, FORM, mrkdwn, section, serve_form
from tests.support.browser import browser_page


async def test_a_person_confirms_a_click_and_fills_every_kind_of_input(sandbox, slack, connected_bolt):
    received = serve_form(connected_bolt)
    await slack.chat_postMessage(channel="#approvals", text="Deploy?", blocks=CARD)
    async with browser_page(f"{sandbox.page_url}#person=U0SECOND") as page:
        await expect(page.get_by_text("Due Jan 15, 2027 at 9:00")).to_be_visible()
        for answer in ("No", "Yes"):
            await page.get_by_role("button", name="Reject").click()
            await page.get_by_role("alertdialog").get_by_role("button", name=answer).click()
        await page.get_by_role("button", name="Respond").click()
        form = page.get_by_role("dialog", name="Release")
        send = form.get_by_role("button", name="Send")
        await send.click()
        await expect(form.get_by_text("Please complete this required field.")).to_have_count(2)

        typed = {"Reason": "no", "Notes": "", "Replicas": "5", "Contact": "ops@example.com", "Day": "2027-07-01"}
        typed |= {"Ticket": "https://example.com/1", "Hour": "18:45", "Start": "2027-07-01T12:00"}
        for label, text in typed.items():
            await form.get_by_label(label, exact=True).fill(text)
        await form.get_by_label("Region").select_option(label="Asia")
        await form.get_by_label("Mirrors").select_option(label="Americas")
        for label, name in (("Table", "orders"), ("Tables", "users")):
            await form.get_by_label(label, exact=True).fill(name[:2])
            await form.get_by_role("option", name=name).click()
        await form.get_by_role("radio", name="Fast").check()
        await form.get_by_role("checkbox", name="Smoke").check()

        view = sandbox.person("U0SECOND").modal
        await slack.views_update(view_id=view.id, view=FORM | {"blocks": [section("Still open"), *FORM["blocks"]]})
        await expect(form.get_by_text("Still open")).to_be_attached()
        await expect(form.get_by_label("Replicas")).to_have_value("5")
        await send.click()
        await expect(form.get_by_text("Say more.")).to_be_visible()
        await form.get_by_label("Reason").fill("Planned")
        await send.click()
        await expect(form).to_have_count(0)

    assert [each["type"] for each in received] == ["block_actions", "view_submission"]
    assert view.fields == typed | {
        "Reason": "Planned",
        "Notes": None,
        "Start": 1814436000,
        "Region": "Asia",
        "Mirrors": ["Europe", "Americas"],
        "Table": "orders",
        "Tables": ["users"],
        "Speed": "Fast",
        "Checks": ["Smoke", "Load"],
    }


@pytest.mark.parametrize(
    ("kind", "keys", "corrected", "sent"),
    [
        ("datepicker", "02302027", "2027-02-28", "2027-02-28"),
        ("datepicker", "02", "", None),
        ("timepicker", "09", "09:30", "09:30"),
        ("datetimepicker", "02302027\t0900A", "2027-07-01T12:00", 1814436000),
        ("datetimepicker", "03282027\t0230A", "2027-03-28T03:30", 1806197400),
    ],
    ids=["30 February", "half a date", "half a time", "30 February at nine", "the hour skipped in spring"],
)
async def test_an_impossible_date_or_time_stops_the_form_until_it_is_corrected(
    kind, keys, corrected, sent, sandbox, slack, connected_bolt
):
    label = {"type": "plain_text", "text": "When"}
    when = {"type": "input", "block_id": "when", "optional": True, "label": label}
    when["element"] = {"type": kind, "action_id": "picked"}
    received = []

    @connected_bolt.action("open")
    async def open_form(ack, body, client):
        await ack()
        await client.views_open(trigger_id=body["trigger_id"], view=FORM | {"callback_id": "when", "blocks": [when]})

    @connected_bolt.view("when")
    async def submitted(ack, view):
        picked = view["state"]["values"]["when"]["picked"]
        received.extend(value for key, value in picked.items() if key.startswith("selected_"))
        await ack()

    button = {"type": "button", "action_id": "open", "text": {"type": "plain_text", "text": "Open"}}
    await slack.chat_postMessage(channel="#approvals", text="When?", blocks=[{"type": "actions", "elements": [button]}])
    async with browser_page(f"{sandbox.page_url}#person=U0SECOND") as page:
        await page.get_by_role("button", name="Open", exact=True).click()
        form = page.get_by_role("dialog", name="Release")
        picker, send = form.get_by_label("When"), form.get_by_role("button", name="Send")
        await picker.focus()
        for key in keys:
            await page.keyboard.press("Tab" if key == "\t" else key)
        await send.click()
        await expect(picker).to_be_focused()
        assert await picker.evaluate("input => input.validationMessage")

        await picker.fill(corrected)
        await send.click()
        await expect(form).to_have_count(0)
    assert received == [sent]


async def test_each_person_sees_their_own_slack_and_text_stays_text(sandbox, slack, connected_bolt):
    serve_form(connected_bolt)
    html = "<b>bold</b>"
    blocks = [section(html), {"type": "markdown", "text": html}, {"type": "section", "text": mrkdwn("<ftp://x|file>")}]
    parent = await slack.chat_postMessage(channel="#approvals", text="Markup", blocks=blocks)
    await slack.chat_postMessage(channel="#approvals", thread_ts=parent["ts"], text=f"Reminder for <@{APPROVER}>")
    await slack.chat_postMessage(channel=APPROVER, text="A direct word")
    async with browser_page(sandbox.page_url, width=390) as page:
        await expect(page.get_by_text(html)).to_have_count(2)
        await expect(page.get_by_role("link", name="file")).to_have_count(0)
        await page.get_by_role("link", name="1 reply").click()
        await expect(page.get_by_role("complementary", name="Thread")).to_contain_text("Reminder for @Approver")
        await page.get_by_role("link", name="Airflow").click()
        await expect(page.get_by_role("region", name="Home")).to_contain_text("Inbox")
        await page.get_by_role("tab", name="Messages").click()
        await expect(page.get_by_text("A direct word")).to_be_visible()

        await page.get_by_role("link", name="finance").click()
        await expect(page.get_by_role("heading", name="finance")).to_be_visible()
        await page.get_by_label("Slash command").fill("/approvals")
        await page.get_by_role("button", name="Run").click()
        await expect(page.get_by_role("article")).to_contain_text(["Nothing is waiting."])
        await page.get_by_label("Viewing as").select_option(label="Viewer")
        await expect(page.get_by_role("link", name="finance")).to_have_count(0)
        await expect(page.get_by_text("Nothing is waiting.")).to_have_count(0)


@pytest.mark.parametrize(
    ("headers", "status"), [({}, 200), ({"Origin": "https://example.com"}, 403), ({"Host": "example.com"}, 403)]
)
async def test_only_the_page_itself_may_use_its_endpoints(sandbox, headers, status):
    async with aiohttp.ClientSession(sandbox.page_url, headers=headers) as session:
        assert (await session.get("page/screen")).status == status
        deed = {"person": APPROVER, "do": "visit", "tab": "home"}
        assert (await session.post("page/do", json=deed)).status == status
