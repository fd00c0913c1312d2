"""A request as Slack shows it: as a card, as a row of a list, or whole in a modal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hitl_slack_bot.core import form, sign_off, wording
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.policy import closed_by_rules
from hitl_slack_bot.core.question import CHANGES, REJECT, Answer, Excerpt
from hitl_slack_bot.core.request import Links, Outcome, Request
from hitl_slack_bot.core.rules import Policy
from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack import blocks, options
from hitl_slack_bot.slack.actions import Tag, Verb, for_draft
from hitl_slack_bot.slack.blocks import Block, button, paragraph, plain, span
from hitl_slack_bot.slack.excerpts import excerpt_blocks
from hitl_slack_bot.slack.feedback import LAST_DRAFT
from hitl_slack_bot.slack.form import answer_blocks
from hitl_slack_bot.slack.markdown import markdown_blocks
from hitl_slack_bot.slack.run import log_button, pause_line, run_line
from hitl_slack_bot.slack.votes import checklist_lines, reason_lines, voters

_ICONS = {
    "revising": "✏️",
    "approved": "✅",
    "answered": "✅",
    "rejected": "🚫",
    "failed": "⚠️",
    "defaulted": "⏱️",
    "timed_out": "⏱️",
}
_NO_BUTTONS = {
    None: ("Answer this in Airflow. ", ""),
    "assigned": (
        "Nobody can approve this yet. ",
        " Airflow takes an answer from the bot's account alone. To end it there, mark the task failed.",
    ),
    "guarded": (
        "Nobody can approve this yet. ",
        " Its rules hold in Airflow too, which takes only a Reject or an answer from one of its override_users.",
    ),
}
_NAME = 120
_MOST_VOTERS_TAGGED = 20
_MARGIN = 500
"""Kept free for the notice of a cut, its button and the message's mark."""


@dataclass(frozen=True)
class Budget:
    size: int
    blocks: int
    line: int
    """The most characters of a subject or an outcome."""
    in_view: bool


MESSAGE = Budget(blocks.MESSAGE_SIZE, blocks.MESSAGE_BLOCKS, 400, in_view=False)
PLAINER = Budget(0, 0, blocks.HEADER_TEXT, in_view=False)
"""For when Slack refuses a layout: the body and values move behind `Show all`."""
ROW = Budget(3_000, 9, 200, in_view=True)
WHOLE = Budget(blocks.VIEW_SIZE - 10_000, blocks.VIEW_BLOCKS, 12_000, in_view=True)


@dataclass(frozen=True)
class Card:
    request: Request
    rules: Policy
    links: Links
    sending: str | None = None
    """The person whose answer is on its way to Airflow."""
    owner: str | None = None
    airflow: str = ""
    """The name of its deployment, if that has one."""

    @property
    def subject(self) -> str:
        return self.named(self.request.subject)

    def named(self, text: str) -> str:
        return wording.named(self.airflow, text)

    @property
    def link(self) -> str:
        return self._usable(self.links.request)

    @property
    def run_link(self) -> str:
        return self._usable(self.links.run)

    @property
    def result_link(self) -> str:
        # A log's address names its task, which can give away the option that was chosen.
        return self.run_link if self.rules.link_only else self._usable(self.links.result)

    def run_report(self) -> tuple[list[Block], list[Block]]:
        """The line about the run, and the button to the log of a task that failed it."""
        hidden = self.rules.link_only
        return run_line(self.request, hidden=hidden), log_button(self.request, self.result_link, hidden=hidden)

    def _usable(self, link: str) -> str:
        return link if len(link) <= blocks.BUTTON_URL else self.links.home

    @property
    def headline(self) -> str | None:
        outcome = self.request.outcome
        return wording.headline(self.request.question, outcome, hidden=self.rules.link_only) if outcome else None

    @property
    def has_no_buttons(self) -> bool:
        return bool(self.request.why_no_buttons) or self.rules.link_only

    @property
    def offers_reject(self) -> bool:
        """Nobody can approve, and Airflow takes an answer from the bot alone, so only Slack can end the request."""
        request = self.request
        return (
            request.dead_end == "assigned"
            and request.question.is_approval
            and not closed_by_rules(request.terms, self.rules)
        )

    def concerning(self, note: Note) -> Note:
        """The note, with this request's subject and link under it."""
        return note.but(subject=shorten(self.subject, 300), link=self.link)

    def layouts(self) -> list[Callable[[], dict[str, Any]]]:
        """Ways to draw the message, each plainer than the last."""
        return [lambda: self._message(self.draw(MESSAGE)), lambda: self._message(self.draw(PLAINER)), self._bare]

    def draw(self, budget: Budget) -> list[Block]:
        subject = shorten(self.subject, budget.line)
        head = [paragraph(span(subject, bold=True)) if budget is ROW else blocks.title(subject)]
        status, answer, status_cut = self._status(budget)
        buttons, legend = self._buttons() if budget is not WHOLE else ([], [])
        buttons = [for_draft(each, self.request.draft_number) for each in buttons]
        link = self._link_button()
        about = self._about()
        # A mapped task's run is reported once, on its parent.
        run, log = (pause_line(self.request), []) if self.request.group else self.run_report()
        buttons += log

        size = budget.size - blocks.size([head, status, run, legend, buttons, link, about]) - _MARGIN
        count = budget.blocks - len(head) - len(status) - len(run) - len(legend) - 3
        body = "" if self.rules.link_only else self.request.question.body
        values, values_cut = self._values(answer, budget, size // 2 if body else size, count // 2 if body else count)
        excerpts = self.request.question.excerpts if body else ()
        if body and self.request.question.draft:
            excerpts = (Excerpt(label="Draft", text=body),)
        if shown := [each for each in excerpts if each.on_card or budget is WHOLE]:
            text, text_cut = excerpt_blocks(shown, size - blocks.size(values))
        else:
            text, text_cut = _fit_body(body, budget, size - blocks.size(values), count - len(values))

        shortened = status_cut or subject != self.subject or len(self.headline or "") > budget.line
        if (text_cut or values_cut or shortened) and budget is WHOLE:
            text.append(blocks.context("There is more than Slack can show. Open it in Airflow to read the rest."))
        elif text_cut or values_cut or shortened:
            text.append(blocks.context("Shortened to fit. “Show all” opens the whole."))
            buttons.append(button("Show all", Verb.SHOW.id(), value=self.request.key))
        elif len(shown) < len(excerpts):
            buttons.append(button("Show all", Verb.SHOW.id(), value=self.request.key))
        return [*head, *text, *legend, *status, *values, *run, blocks.actions(*buttons, link), about]

    def _message(self, layout: list[Block]) -> dict[str, Any]:
        return blocks.content(f"{self.headline}: {self.subject}" if self.headline else self.subject, layout)

    def _bare(self) -> dict[str, Any]:
        line = shorten(self.headline or "Slack cannot show this request. Answer it in Airflow.", PLAINER.line)
        subject = blocks.section(shorten(self.subject, PLAINER.line))
        return self._message([subject, blocks.section(line), blocks.actions(self._link_button())])

    def _link_button(self) -> Block:
        request = self.request
        tag = Tag(attempt=request.attempt, owner=self.owner, hidden=self.rules.link_only, votes=request.votes_id)
        clicked = [vote.user for vote in request.votes[:_MOST_VOTERS_TAGGED]] + ([self.sending] if self.sending else [])
        tag = tag.but(voters=tuple(clicked))
        return link_button(self.link, None if request.outcome and not request.awaits_draft else tag)

    def _status(self, budget: Budget) -> tuple[list[Block], Answer | None, bool]:
        """The lines that say how far the request has got, the answer that they are about, and whether any is cut."""
        request, outcome = self.request, self.request.outcome
        votes = () if self.rules.link_only else outcome.votes if outcome else request.votes
        reasons, is_cut = reason_lines(votes, 2 * budget.line)
        if outcome:
            return [paragraph(*self._ended(outcome, budget), *reasons)], outcome.answer, is_cut
        if self.has_no_buttons:
            opening, closing = _NO_BUTTONS[request.dead_end]
            return (
                [paragraph(span("🔒 "), span(opening, bold=True), span(f"{request.why_no_buttons or ''}{closing}"))],
                None,
                False,
            )
        lines = []
        chosen = shorten(wording.quoted(request.proposal.options), budget.line) if request.proposal else ""
        if self.rules.sign_off:
            lines = [
                span(f"Sign-off for {chosen}" if chosen else "Sign-off", bold=True),
                *checklist_lines(self.rules, votes),
            ]
        in_checklist = {vote.user for step in sign_off.checklist(self.rules, votes) for vote in step.signed}
        if len(in_checklist) < len(votes):
            progress = span(
                f"{len(votes)} of {max(self.rules.people_needed, len(votes) + bool(lines))} for {chosen}: ", bold=True
            )
            lines += [span("\n🗳️ " if lines else "🗳️ "), progress, *voters(sign_off.with_parts(self.rules, votes))]
        status = [paragraph(*lines, *reasons)] if lines else []
        if self.sending:
            sending = [span("⏳ Checking and sending the answer of "), *blocks.people([self.sending]), span("…")]
            status.append(paragraph(*sending))
        return status, request.proposal, is_cut

    def _ended(self, outcome: Outcome, budget: Budget) -> list[Block]:
        icon = "⚠️" if self.request.bypass else _ICONS.get(self.request.status, "⚪")
        line = [span(f"{icon} "), span(shorten(self.headline or "", budget.line), bold=True)]
        if outcome.slack_users:
            line += [span(" by "), *(voters(outcome.votes) or blocks.people(outcome.slack_users)), span(" in Slack")]
        elif outcome.by:
            line.append(span(f" by {shorten(outcome.by.name, _NAME)} in Airflow"))
        line += [span(" · "), blocks.moment(outcome.at)]
        warnings = self.request.bypass, wording.afterwards(self.request.question, outcome)
        draft = self.request.question.draft
        if self.request.awaits_draft and self.rules.is_removed:
            line.append(span(f"\n{closed_by_rules(self.request.terms, self.rules)}"))
        elif draft and self.request.awaits_draft and not draft.is_last:
            line.append(span(f"\nThe agent is writing draft {draft.number + 1}."))
        return line + [span(f"\n{warning}", bold=True) for warning in warnings if warning]

    def _values(self, answer: Answer | None, budget: Budget, size: int, count: int) -> tuple[list[Block], bool]:
        if answer and (outcome := self.request.outcome):
            facts = {"timed_out": outcome.kind == "defaulted", "reason_shown": any(v.reason for v in outcome.votes)}
            answer = form.without_unused(self.request.question, answer, **facts)
        if answer is None or self.has_no_buttons or not answer.values:
            return [], False
        if size <= 0 or count <= 0:
            return [], True
        return answer_blocks(self.request.question, answer, max_size=size, max_blocks=count, in_modal=budget.in_view)

    def _buttons(self) -> tuple[list[Block], list[Block]]:
        """The buttons that answer, and the legend for those that had to be shortened."""
        request, question = self.request, self.request.question
        if request.outcome or self.sending:
            return [], []
        if self.has_no_buttons:
            return [self._option(1, REJECT)] if self.offers_reject else [], []
        changes = [self._option(question.options.index(CHANGES), CHANGES)] if question.draft else []
        if request.proposal:
            label = "Approve too" if question.is_approval else "Agree"
            confirm = self._confirm(wording.quoted(request.proposal.options))
            verb, confirm = (Verb.AGREE, None) if self.rules.reason == "always" else (Verb.ENDORSE, confirm)
            agree = button(label, verb.id(request.proposal_id), value=request.key, style="primary", confirm=confirm)
            reject = [self._option(1, question.options[1])] if question.is_approval else []
            return [agree, *changes, *reject, button("Withdraw my vote", Verb.WITHDRAW.id(), value=request.key)], []
        if question.draft:
            warning = [blocks.context(LAST_DRAFT)] if question.draft.is_last else []
            return [self._option(0, question.options[0]), *changes, self._option(1, REJECT)], warning
        if not options.fits_buttons(question, request.withheld):
            return [button("Respond…", Verb.FORM.id(), value=request.key, style="primary")], []
        labels = options.labels(question)
        offered = [self._option(index, labels[index]) for index in options.offered(question, request.withheld)]
        return offered, options.legend(question, request.withheld)

    def _option(self, index: int, label: str) -> Block:
        question = self.request.question
        more = {"value": self.request.key, "style": options.option_style(question, index)}
        chosen = (question.options[index],)
        if form.has_fields(question, chosen) or self.rules.asks_reason(question, chosen):
            return button(label, Verb.FORM.id(index), **more)
        return button(label, Verb.CHOOSE.id(index), confirm=self._confirm(f"“{label}”"), **more)

    def _confirm(self, choice: str) -> Block | None:
        if not self.rules.confirm:
            return None
        return {
            "title": plain("Send this answer?"),
            "text": plain(f"{shorten(choice, 100)} for: {self.subject}", blocks.CONFIRM_TEXT),
            "confirm": plain("Send"),
            "deny": plain("Cancel"),
        }

    def _about(self) -> Block:
        request = self.request
        index = request.path.map_index
        needs = []
        if not request.outcome and request.terms.assignees:
            needs.append(f"assigned to {shorten(', '.join(user.name for user in request.terms.assignees), 300)}")
        if not (request.outcome or self.has_no_buttons) and self.rules.people_needed > 1:
            needs.append(f"needs {self.rules.people_needed} people")
        label = None if self.rules.link_only else request.map_label
        elements = [plain(" · ".join([*origin(request, f" [{label or index}]" if index >= 0 else ""), *needs]))]
        if request.deadline and not request.outcome:
            words, default = wording.at_deadline(request.question, hidden=self.rules.link_only)
            elements.append(blocks.timed("Answer by ", request.deadline, f", or {words}"))
            if default:
                elements.append(plain(default, 200))
        elif request.question.times_out and not request.outcome:
            words, default = wording.at_deadline(request.question, hidden=self.rules.link_only)
            elements.append(plain(f"If nobody answers in time, {words} {default}".strip(), 200))
        return {"type": "context", "elements": elements}


def _fit_body(body: str, budget: Budget, size: int, count: int) -> tuple[list[Block], bool]:
    if not body.strip():
        return [], False
    if size <= 0 or count <= 0:
        return [], True
    return markdown_blocks(body, max_size=size, max_blocks=count, in_modal=budget.in_view)


def origin(request: Request, index: str = "") -> list[str]:
    path = request.path
    parts = [f"{shorten(path.dag_id, _NAME)} › {shorten(path.task_id + index, _NAME)}", shorten(path.run_id, _NAME)]
    if request.is_repeat:
        parts.append(f"attempt {request.attempt.try_number}")
    if request.terms.starter:
        parts.append(f"started by {shorten(request.terms.starter, _NAME)}")
    return parts


def link_button(url: str, tag: Tag | None = None) -> Block:
    return button("Open in Airflow", Verb.LINK.id(), url=url, value=tag and tag.model_dump_json())


def stub(card: Card) -> dict[str, Any]:
    """What a request leaves behind when it gets a new card. It does not say where: the channel may be private."""
    line = card.named("This request has moved to a newer card.")
    where = blocks.context(" · ".join(origin(card.request)))
    return blocks.content(line, [blocks.section(line), blocks.actions(link_button(card.link)), where])


def whole_view(card: Card) -> Block:
    return blocks.modal("Request", card.draw(WHOLE))
