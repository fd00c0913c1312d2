"""The bot that one would write first: default async Bolt, list all that waits every 2 s, PATCH and update on a click.

It stores nothing and checks nobody. Its argument is the state of a waiting task.
"""

import asyncio
import os
import re
import sys
from typing import Any

import httpx
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

PATH = "/api/v2/dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances/{task_id}/{map_index}/hitlDetails"

slack = AsyncWebClient(os.environ.pop("SLACK_BOT_TOKEN"), base_url=os.environ["SLACK_API_URL"])
app = AsyncApp(client=slack)
airflow = httpx.AsyncClient(base_url=os.environ["AIRFLOW_HOST"], timeout=60)
cards: dict[str, dict[str, str] | None] = {}


def section(text: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


async def close(path: str, text: str) -> None:
    if card := cards.get(path):
        cards[path] = None
        await slack.chat_update(text=text, blocks=[section(text)], **card)


@app.action(re.compile(""))
async def answer(ack: AsyncAck, action: dict[str, str]) -> None:
    await ack()
    reply = await airflow.patch(action["value"], json={"chosen_options": [action["action_id"]], "params_input": {}})
    reply.raise_for_status()
    await close(action["value"], f"Answered: {action['action_id']}")


async def post(path: str, request: dict[str, Any]) -> None:
    buttons = [
        {"type": "button", "text": {"type": "plain_text", "text": option}, "action_id": option, "value": path}
        for option in request["options"]
    ]
    blocks = [section(request["subject"]), section(request["body"]), {"type": "actions", "elements": buttons}]
    channel = request["task_instance"]["task_id"].replace("approve_", "#team-")
    posted = await slack.chat_postMessage(channel=channel, text=request["subject"], blocks=blocks)
    cards[path] = {"channel": posted["channel"], "ts": posted["ts"]}


async def look() -> None:
    waiting, offset, total = set(), 0, 1
    while offset < total:
        query = {"state": sys.argv[1], "response_received": False, "order_by": "created_at"}
        reply = await airflow.get(
            "/api/v2/dags/~/dagRuns/~/hitlDetails", params={**query, "limit": 100, "offset": offset}
        )
        page = reply.raise_for_status().json()
        for request in page["hitl_details"]:
            waiting.add(path := PATH.format(**request["task_instance"]))
            if path not in cards:
                await post(path, request)
        offset, total = offset + 100, page["total_entries"]
    for path in cards.keys() - waiting:
        # An answer given during the listing shifts its pages, and so hides a request that still waits.
        if cards[path]:
            request = (await airflow.get(path)).raise_for_status().json()
            if request["task_instance"]["state"] != sys.argv[1]:
                await close(path, "No longer waiting")


async def main() -> None:
    login = {"username": os.environ["AIRFLOW_USERNAME"], "password": os.environ["AIRFLOW_PASSWORD"]}
    token = (await airflow.post("/auth/token", json=login)).json()["access_token"]
    airflow.headers["Authorization"] = f"Bearer {token}"
    await AsyncSocketModeHandler(app, os.environ["SLACK_APP_TOKEN"]).connect_async()
    while True:
        await look()
        await asyncio.sleep(2)


asyncio.run(main())
