"""The line of a card or parent that says how its run is doing."""

from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.runs import is_held_by_pause, run_news, task_to_name
from hitl_slack_bot.slack.actions import Verb
from hitl_slack_bot.slack.blocks import Block, button, moment, paragraph, span

_ICONS = {"running": "▶️", "succeeded": "🏁", "failed": "❌", "rejected": "⏹️", "deleted": "⚪"}


def pause_line(request: Request) -> list[Block]:
    if not is_held_by_pause(request):
        return []
    then = "Nothing runs" if request.outcome else "An answer is kept, but nothing runs"
    return [paragraph(span("⏸️ "), span("This DAG is paused.", bold=True), span(f" {then} until someone unpauses it."))]


def run_line(request: Request, *, hidden: bool) -> list[Block]:
    run = request.run
    if run is None or is_held_by_pause(request):
        return pause_line(request)
    news = f"The run {run_news(request, hidden=hidden)}"
    line = [span(f"{_ICONS[run.state]} "), span(news, bold=True) if run.state == "failed" else span(news)]
    return [paragraph(*line, *([span(" · "), moment(run.ended_at)] if run.ended_at else []))]


def log_button(request: Request, link: str, *, hidden: bool) -> list[Block]:
    return [button("Open the log", Verb.LINK.id("log"), url=link)] if task_to_name(request, hidden=hidden) else []
