"""Opening, searching and submitting forms, with no call to Airflow."""

import asyncio
from dataclasses import dataclass
from typing import Any

from hitl_slack_bot.core import notes
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.wording import quoted
from hitl_slack_bot.features.answering.receiver import ClickReceiver
from hitl_slack_bot.listeners.responder import Payload, Responder, not_stored
from hitl_slack_bot.lookups.cards import Cards
from hitl_slack_bot.lookups.visibility import Visibility
from hitl_slack_bot.runtime.workers import log_context
from hitl_slack_bot.slack import feedback, form, reason
from hitl_slack_bot.slack.actions import FormState, Verb, detail_of, draft_of, place_of
from hitl_slack_bot.slack.blocks import Block
from hitl_slack_bot.slack.note import note_view
from hitl_slack_bot.store.database import StoreError
from hitl_slack_bot.store.requests import Requests


@dataclass
class Forms:
    requests: Requests
    receiver: ClickReceiver
    visibility: Visibility
    cards: Cards
    responder: Responder

    async def open(self, payload: Payload) -> None:
        self.responder.after_ack("form", payload, self._open)

    async def _open(self, payload: Payload) -> Note | None:
        action, user = payload["actions"][0], payload["user"]["id"]
        if (request := await self.requests.get(action["value"])) is None:
            return notes.UNKNOWN
        log_context(request.attempt)
        detail, state = detail_of(action), FormState(key=request.key, chosen=None, place=place_of(payload))
        state = state.but(draft=draft_of(action))
        if action["action_id"].startswith(Verb.AGREE.id()):
            state = state.but(proposal_id=detail)
        elif detail:
            state = state.but(chosen=int(detail))
        if request.outcome or self._is_closed(request, state):
            return await self._obstacle(request, user, state)
        # While the option is still to be chosen, the person may yet reject.
        rejecting = request.question.is_approval and state.chosen != 0 and not state.proposal_id
        # The form never waits for this check, which is made again when the answer is sent.
        check = asyncio.create_task(self.receiver.early_refusal(request, user, rejecting=rejecting))
        try:
            view_id = await self.responder.open_when_ready(payload, self._form(request, state, user))
            if note := await check:
                await self.responder.replace_view(view_id, note_view(note))
            return None
        finally:
            check.cancel()

    async def _form(self, request: Request, state: FormState, user: str) -> Block:
        if note := await self._obstacle(request, user, state):
            return note_view(note)
        more = {"callback_id": Verb.FORM.value, "private_metadata": state.model_dump_json()}
        card = self.cards.of(request)
        question = request.question.but(subject=card.named(request.question.subject))
        if state.proposal_id:
            if request.proposal is None or state.proposal_id != request.proposal_id:
                return note_view(notes.PROPOSAL_GONE)
            return reason.reason_view(card.subject, quoted(request.proposal.options), **more)
        chosen = () if state.chosen is None else (question.options[state.chosen],)
        if question.is_sent_back_by(chosen):
            return feedback.feedback_view(question, **more)
        view = await asyncio.to_thread(form.form_view, question, chosen=state.chosen, withheld=request.withheld, **more)
        view["blocks"] += reason.reason_inputs(card.rules, question, chosen)
        return view

    async def _obstacle(self, request: Request, user: str, state: FormState) -> Note | None:
        if not await self.visibility.shows(request, user, state.place):
            return notes.NOT_VISIBLE
        card = self.cards.of(request)
        if request.outcome:
            return card.concerning(notes.too_late(request, user, hidden=card.rules.link_only))
        if state.draft != request.draft_number:
            return card.concerning(notes.EARLIER_DRAFT)
        return card.concerning(notes.LINK_ONLY) if self._is_closed(request, state) else None

    def _is_closed(self, request: Request, state: FormState) -> bool:
        card = self.cards.of(request)
        return card.has_no_buttons and not (card.offers_reject and state.chosen == 1)

    async def submit(self, payload: Payload) -> dict[str, Any] | None:
        view = payload["view"]
        state = FormState.model_validate_json(view["private_metadata"])
        try:
            request = await self.requests.get(state.key)
        except StoreError:
            return not_stored()
        if request is None or self._is_closed(request, state):
            return {"response_action": "update", "view": note_view(notes.LINK_ONLY if request else notes.UNKNOWN)}
        if (why := reason.reason_in(view)) == "":
            return reason.BLANK
        meaning: dict[str, Any] = {"intent": "endorse", "proposal_id": state.proposal_id}
        if not state.proposal_id:
            entered = {"chosen": state.chosen, "withheld": request.withheld, "state": view["state"]["values"]}
            read = await asyncio.to_thread(form.read_form, request.question, **entered)
            if isinstance(read, form.FormErrors):
                return {"response_action": "errors", "errors": read.by_block}
            meaning = {"answer": read}
        meaning["draft"] = state.draft
        is_stored = await self.receiver.receive(payload["user"]["id"], state.key, state.place, reason=why, **meaning)
        return None if is_stored else not_stored()

    async def suggest(self, payload: Payload) -> dict[str, Any]:
        state = FormState.model_validate_json(payload["view"]["private_metadata"])
        request = await self.requests.get(state.key)
        in_form = state.but(place=state.place.but(view_id=payload["view"]["id"]))
        if request is None or await self._obstacle(request, payload["user"]["id"], in_form):
            return {"options": []}
        ids = {"block_id": payload["block_id"], "action_id": payload["action_id"]}
        found = await asyncio.to_thread(
            form.suggest, request.question, query=payload["value"], withheld=request.withheld, **ids
        )
        return {"options": found}
