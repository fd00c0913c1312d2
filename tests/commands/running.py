"""Running the commands as an operator does."""

import asyncio
import os
import sys

from hitl_slack_bot.commands.doctor import examine


def settings(sandbox, airflow_url, folder, **changes):
    return {
        "SLACK_BOT_TOKEN": sandbox.bot_token,
        "SLACK_APP_TOKEN": sandbox.app_token,
        "SLACK_API_URL": sandbox.api_url,
        "AIRFLOW_HOST": airflow_url,
        "AIRFLOW_USERNAME": "bot",
        "AIRFLOW_PASSWORD": "bot",
        "HITL_SLACK_CHANNEL": "#approvals",
        "HITL_SLACK_APPROVERS": "approver@example.com",
        "HITL_SLACK_DATABASE_URL": f"sqlite:///{folder}/hitl-slack.db",
    } | changes


class Report(list):
    def __call__(self, subject):
        [line] = [f"{each.mark} {each.text}" for each in self if each.subject == subject]
        return line

    @property
    def failures(self):
        return {each.subject: each.text for each in self if each.mark == "FAIL"}


async def report(environment, dag=None, task=None):
    return Report(await examine(dag, task, environment))


async def start(*arguments, folder, environment):
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "hitl_slack_bot", *arguments),
        cwd=folder,
        env={"PATH": os.defpath, **environment},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
