"""Posts a link to a waiting task, and leaves the bot a hand-off."""

import os
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from airflow.configuration import conf
from airflow.sdk import BaseNotifier, Connection
from airflow.sdk.bases.xcom import BaseXCom

from hitl_slack import ai_operators, asking, masking
from hitl_slack.arguments import (
    as_list,
    is_template,
    read_base_url,
    read_channel,
    read_mentions,
    read_rendered_channel,
    read_rules,
)
from hitl_slack.handoff import (
    UNKNOWN_CHANNEL,
    VERSION,
    VERSION_WITH_PRECAUTIONS,
    XCOM_KEY,
    Handoff,
    Message,
    NotifierEntry,
    OutputReview,
    Precautions,
)
from hitl_slack.link import is_web_address, run_link, task_link
from hitl_slack.names import is_email

# For all of a task's notifiers together. The rest of the promised 10 s is for the calls to Airflow.
SLACK_SECONDS = 8

_AIRFLOWS_DEFAULT_URL = "http://localhost:8080"
_WITHOUT_HANDOFF = (
    "The hand-off XCom could not be stored. Without it the bot would not know this request's channel, rules or secrets."
)


@dataclass
class _Question:
    """What the notifiers of one question share. A task that asks again does so in a new run of its code."""

    task_instance: Any
    asked_at: float = field(default_factory=time.time)
    give_up: float = field(default_factory=lambda: time.monotonic() + SLACK_SECONDS)
    entries: list[NotifierEntry] = field(default_factory=list)
    base_url: str | None = None
    failed: bool = False


class HandoffLost(BaseException):
    """Fails the task. It is no `Exception`, because some operators log those and go on to wait."""


_question: ContextVar[_Question] = ContextVar("hitl_slack_question")


class SlackHITLNotifier(BaseNotifier):
    """Tells Slack that a task waits for a person. Pass it in a HITL operator's `notifiers`.

    :param channel: a name or an id, or a person's id or e-mail. Overrides the route's. Templated.
    :param slack_conn_id: a connection with the bot token as its password. None leaves all posting to the bot.
    :param base_url: Airflow's address in a browser; by default `[api] base_url`. Templated.
    :param mention: user ids, e-mails or @groups to notify. Templated.
    :param rules: any field of `hitl_slack.rules.Rules`, such as `approvers` or `approvals`. They can only narrow the
        route's. Templated.
    """

    template_fields = ("channel", "base_url", "mention", "rules")

    def __init__(
        self,
        channel: str | None = None,
        *,
        slack_conn_id: str | None = "slack_api_default",
        base_url: str | None = None,
        mention: str | Iterable[str] | None = None,
        **rules: Any,
    ) -> None:
        super().__init__()
        self.channel = channel if is_template(channel) else read_channel(channel)
        self.slack_conn_id = slack_conn_id
        self.base_url = base_url if is_template(base_url) else read_base_url(base_url)
        self.mention = as_list(mention)
        self.rules = {name: list(value) if isinstance(value, Iterator) else value for name, value in rules.items()}
        read_mentions(name for name in self.mention if not is_template(name))
        read_rules(self.rules)

    def __repr__(self) -> str:
        # A mapped task's serialised form holds this, and a memory address would make a new DAG version each parse.
        return f"{type(self).__name__}(channel={self.channel!r})"

    def __call__(self, context: Any) -> None:
        # BaseNotifier's would write the rendered values into this object, which tasks share, and into the context.
        self.notify(context)

    def notify(self, context: Any) -> None:
        task, ti = context["task"], context["ti"]
        question = _question.get(None)
        if question is None or question.task_instance is not ti:
            _question.set(question := _Question(ti))
            self._log_findings(task)
        try:
            self._notify(context, question)
        except Exception:
            self._close_to_slack(context, question)
            raise

    def _notify(self, context: Any, question: _Question) -> None:
        entry = self._entry(context)
        base_url = read_base_url(self._rendered(self.base_url, context)) or _configured_base_url()
        question.base_url = question.base_url or base_url
        if self._should_post(entry, question):
            entry["message"] = self._post(context["task"], entry, question, base_url)
        question.entries.append(entry)
        handoff = _failure_handoff(question) if question.failed else _handoff(context, question)
        try:
            _store(handoff, question.task_instance)
        except Exception as error:
            if entry["restrictions"] or entry["channel"] or handoff["version"] == VERSION_WITH_PRECAUTIONS:
                raise HandoffLost(_WITHOUT_HANDOFF) from error
            self.log.exception("Could not leave the hand-off. The bot will go by its routes.")

    def _close_to_slack(self, context: Any, question: _Question) -> None:
        """The caller may swallow this notifier's exception and wait, and the bot would then go by its routes alone."""
        try:
            channel = self._channel(context)
        except Exception:
            channel = UNKNOWN_CHANNEL
        question.failed = True
        question.entries.append(
            {"channel": channel, "message": None, "mention": [], "restrictions": {"link_only": True}}
        )
        try:
            _store(_failure_handoff(question), question.task_instance)
        except Exception as error:
            raise HandoffLost(_WITHOUT_HANDOFF) from error

    def _channel(self, context: Any) -> str | None:
        return None if self.channel is None else read_rendered_channel(self._rendered(self.channel, context))

    def _rendered(self, value: Any, context: Any) -> Any:
        if not is_template(value):
            return value
        return self.render_template(value, context, self.get_template_env(dag=context.get("dag")))

    def _entry(self, context: Any) -> NotifierEntry:
        restrictions = read_rules(self.rules, lambda template: self._rendered(template, context))
        mention: list[str] = []
        for name in self.mention:
            try:
                mention += read_mentions([self._rendered(name, context)])
            except Exception as error:
                self.log.warning("Skipping a mention: %s", error)
        return {
            "channel": self._channel(context),
            "message": None,
            "mention": list(dict.fromkeys(mention)),
            "restrictions": restrictions,
        }

    def _should_post(self, entry: NotifierEntry, question: _Question) -> bool:
        switch = os.environ.get("HITL_SLACK_NOTIFY", "").strip().lower()
        if switch not in ("", "true", "1", "yes", "on"):
            self.log.info("Not posting to Slack, because HITL_SLACK_NOTIFY is %r. Set it to true to post.", switch)
            return False
        channel = entry["channel"]
        if not self.slack_conn_id or not channel or is_email(channel):
            self.log.info("Leaving the Slack message to the bot.")
            return False
        is_repeat = any(earlier["channel"] == channel for earlier in question.entries if earlier["message"])
        return _map_index(question.task_instance) <= 0 and not is_repeat

    def _post(self, task: Any, entry: NotifierEntry, question: _Question, base_url: str | None) -> Message | None:
        # Imported here so that parsing a DAG does not load the Slack SDK.
        from hitl_slack.message import link_message
        from hitl_slack.posting import post

        ti = question.task_instance
        if not base_url:
            self.log.warning("The link assumes %s. Set [api] base_url or pass base_url.", _AIRFLOWS_DEFAULT_URL)
        run = (base_url or _AIRFLOWS_DEFAULT_URL, ti.dag_id, ti.run_id)
        source = f"{ti.dag_id} · {ti.task_id} · {ti.run_id}"
        if _map_index(ti) < 0:
            link = task_link(*run, ti.task_id)
        else:
            link, source = run_link(*run), f"{source} · the link lists every request of the run"
        try:
            subject = masking.shown_text(task, "subject") or f"A request from {ti.task_id}"
            connection = Connection.get(self.slack_conn_id)
            message = link_message(subject, source, link, entry["mention"])
            channel = str(entry["channel"])
            return post(connection.password or "", connection.extra_dejson, channel, message, question.give_up)
        except Exception as error:
            self.log.warning("No message was confirmed in %s; the task waits all the same. %s", entry["channel"], error)
            return None

    def _log_findings(self, task: Any) -> None:
        from hitl_slack.checks import check_task

        try:
            for finding in check_task(task):
                self.log.warning("%s", finding)
        except Exception:
            self.log.exception("Could not check the task.")


def _handoff(context: Any, question: _Question) -> Handoff:
    from hitl_slack.checks import failing_options

    task = context["task"]
    precautions: Precautions = {}
    if masked_text := masking.masked_text(context):
        precautions["masked_text"] = masked_text
    if form_parts := masking.secret_form_parts(task):
        precautions["secret_form_parts"] = form_parts
    tells = asking.tells_its_question(task)
    timeout = asking.response_timeout(task)
    return {
        "version": VERSION_WITH_PRECAUTIONS if precautions else VERSION,
        "attempt": str(question.task_instance.id),
        "notifiers": question.entries,
        "base_url": question.base_url,
        "deadline": question.asked_at + timeout.total_seconds() if timeout else None,
        "subject": masking.shown_text(task, "subject") if tells else None,
        "body": (masking.shown_text(task, "body") or "") if tells else None,
        "digest": asking.digest(task) if tells else None,
        "failing_options": [masking.mask(option) for option in failing_options(task)],
        **precautions,
        **_output_review(task),
    }


def _output_review(task: Any) -> OutputReview:
    if not ai_operators.is_reviewing_output(task):
        return {}
    review: OutputReview = {"prompt": masking.shown_text(task, "prompt") or ""}
    if (schema := ai_operators.output_schema(task)) and masking.mask(schema) == schema:
        review["output_schema"] = schema
    return review


def _failure_handoff(question: _Question) -> Handoff:
    """Reads nothing from the task, since that may be what failed."""
    return {
        "version": VERSION_WITH_PRECAUTIONS,
        "attempt": str(question.task_instance.id),
        "notifiers": question.entries,
        "base_url": question.base_url,
        "deadline": None,
        "subject": None,
        "body": None,
        "digest": None,
        "failing_options": [],
        "failed": True,
    }


def _store(handoff: Handoff, ti: Any) -> None:
    # Not ti.xcom_push: a custom XCom backend would leave only a pointer where the bot reads.
    BaseXCom.set(XCOM_KEY, handoff, dag_id=ti.dag_id, task_id=ti.task_id, run_id=ti.run_id, map_index=_map_index(ti))


def _map_index(ti: Any) -> int:
    return -1 if ti.map_index is None else int(ti.map_index)


def _configured_base_url() -> str | None:
    configured: str = (conf.get("api", "base_url", fallback="") or "").strip()
    return configured.rstrip("/") if is_web_address(configured) else None
