from datetime import date

from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.slack.blocks import button
from hitl_slack_bot.slack.form import FormErrors, form_view, read_form, suggest
from hitl_slack_demo.sandbox.default import APPROVER
from tests.demo.sandbox.conftest import bolt, connected_bolt, sandbox, slack  # noqa: F401
from tests.slack.form.filling import asking, param

QUESTION = asking(
    param("2027-01-01", key="Day", type="string", format="date"),
    param({}, key="Settings", type="object"),
    param("10:20:30", key="Time", type="string", format="time"),
    options=tuple(f"shard {n}" for n in range(300)),
)


async def test_a_person_searches_makes_a_mistake_corrects_it_and_submits(sandbox, slack, connected_bolt):  # noqa: F811
    answers = []

    @connected_bolt.action("open")
    async def open_form(ack, body):
        await ack()
        view = form_view(QUESTION, chosen=None, callback_id="form", private_metadata="")
        await slack.views_open(trigger_id=body["trigger_id"], view=view)

    @connected_bolt.options("value")
    async def search(ack, body):
        await ack(options=suggest(QUESTION, block_id=body["block_id"], action_id="value", query=body["value"]))

    @connected_bolt.view("form")
    async def submit(ack, view):
        result = read_form(QUESTION, chosen=None, state=view["state"]["values"])
        if isinstance(result, FormErrors):
            await ack(response_action="errors", errors=result.by_block)
        else:
            answers.append(result)
            await ack()

    card = [{"type": "actions", "elements": [button("Respond…", "open")]}]
    await slack.chat_postMessage(channel="#approvals", text="Which shard?", blocks=card)
    approver = sandbox.person(APPROVER)
    await approver.click(sandbox.messages("#approvals")[0], "Respond…")
    await approver.wait_for_modal()

    refused = await approver.submit({"Choose one": "shard 277", "Day": date(2027, 5, 6), "Settings": "{“a”: 1}"})
    await approver.submit({"Settings": '{"a": 1}'})

    assert "curly" in refused.errors["Settings"]
    values = {"Day": "2027-05-06", "Settings": {"a": 1}, "Time": "10:20:30"}
    assert answers == [Answer(options=("shard 277",), values=values)]
