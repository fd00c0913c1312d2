"""Only the calls that a click needs, made bare: no framework, no storage, no checks and no drawing."""

import asyncio
import json
import os
import sys
from typing import Any

import aiohttp

GIVEN = json.loads(sys.argv[1])


class Floor:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._token = ""

    async def run(self) -> None:
        login = {"username": os.environ["AIRFLOW_USERNAME"], "password": os.environ["AIRFLOW_PASSWORD"]}
        self._token = (await self._airflow("POST", "/auth/token", login))["access_token"]
        for channel, subject, path, has_form in GIVEN["cards"]:
            label, action = {"type": "plain_text", "text": "Approve"}, "form" if has_form else "answer"
            button = {"type": "button", "text": label, "action_id": action, "value": path}
            blocks = [{"type": "actions", "elements": [button]}]
            await self._slack("chat.postMessage", channel=channel, text=subject, blocks=blocks)
        address = (await self._slack("apps.connections.open", "SLACK_APP_TOKEN"))["url"]
        async with self._session.ws_connect(address) as socket, asyncio.TaskGroup() as clicks:
            async for frame in socket:
                if "envelope_id" in (envelope := frame.json()):
                    await socket.send_json({"envelope_id": envelope["envelope_id"]})
                    clicks.create_task(self._click(envelope["payload"]))

    async def _click(self, payload: dict[str, Any]) -> None:
        action, card = payload["actions"][0], payload["container"]
        if action["action_id"] == "form":
            await self._slack("views.open", trigger_id=payload["trigger_id"], view=GIVEN["view"])
            return
        await self._airflow("GET", action["value"])
        await self._airflow("PATCH", action["value"], {"chosen_options": ["Approve"], "params_input": {}})
        await self._airflow("GET", action["value"])
        await self._slack("chat.update", channel=card["channel_id"], ts=card["message_ts"], blocks=GIVEN["closed"])

    async def _slack(self, method: str, token: str = "SLACK_BOT_TOKEN", **body: Any) -> Any:
        return await self._send("POST", os.environ["SLACK_API_URL"] + method, os.environ[token], body)

    async def _airflow(self, method: str, path: str, body: object = None) -> Any:
        return await self._send(method, os.environ["AIRFLOW_HOST"] + path, self._token, body)

    async def _send(self, method: str, url: str, token: str, body: object) -> Any:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with self._session.request(method, url, json=body, headers=headers, raise_for_status=True) as reply:
            return await reply.json()


async def main() -> None:
    async with aiohttp.ClientSession() as session:
        await Floor(session).run()


asyncio.run(main())
