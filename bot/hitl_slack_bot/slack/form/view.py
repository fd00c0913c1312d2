"""Drawing the form."""

from collections.abc import Collection

from hitl_slack_bot.core.form.complaints import FORMATS
from hitl_slack_bot.core.form.fields import Field, Kind
from hitl_slack_bot.core.form.typed import to_text
from hitl_slack_bot.core.form.values import one_line, printable
from hitl_slack_bot.core.question import Question
from hitl_slack_bot.core.wording import shorten
from hitl_slack_bot.slack import options
from hitl_slack_bot.slack.blocks import (
    HEADER_TEXT,
    INPUT_TEXT,
    LABEL_TEXT,
    VIEW_TITLE,
    Block,
    context,
    modal,
    paragraph,
    plain,
    size,
    span,
)
from hitl_slack_bot.slack.form.inputs import FIELD_BLOCKS, Input, LongText, Select, inputs_of
from hitl_slack_bot.slack.form.menus import ACTION, CHOICE_BLOCK, option_menu
from hitl_slack_bot.slack.markdown import markdown_blocks

_SUBJECT_TEXT = 1_000
_SUGGESTIONS = 20
_MARKUP_SIZE = 1_000
_PART_LABEL = 40
_HOW_TO_TYPE = {Kind.LINES: "One per line.", Kind.JSON: "JSON.", Kind.JSON_TEXT: "JSON."}
_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "more than {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "less than {}",
    "maxLength": "up to {} characters",
}


def form_view(
    question: Question, *, chosen: int | None, withheld: Collection[str] = (), callback_id: str, private_metadata: str
) -> Block:
    """The modal for a question that has no obstacle. With `chosen` None, it also asks which option."""
    possible = options.offered(question, withheld) if chosen is None else [chosen]
    may_reject = any(question.is_rejected_by((question.options[index],)) for index in possible)
    subject = shorten(printable(question.subject.strip()), _SUBJECT_TEXT)
    blocks = [paragraph(span(subject, bold=True))] if subject else []
    submit = "Submit"
    if len(possible) > 1:
        menu = option_menu(question, withheld)
        label = "Choose one or more" if question.multiple else "Choose one"
        blocks += [_input(CHOICE_BLOCK, label, menu.element(), optional=False), *menu.legend()]
    elif len(name := one_line(question.options[possible[0]])) <= VIEW_TITLE:
        submit = name
    else:
        blocks.append(paragraph(span("Your answer: ", bold=True), *options.spans(name)))

    inputs = inputs_of(question, () if chosen is None else (question.options[chosen],))
    if may_reject and (unset := [each.field.label for each in inputs.values() if not each.field.default_fits]):
        needed = shorten(", ".join(f"“{label}”" for label in unset), 200)
        blocks.append(
            context(f"You can reject without filling in {needed}, but Airflow then keeps nothing entered here.")
        )
    blocks += _field_blocks(inputs, may_reject=may_reject)
    blocks = blocks or [context("There is nothing to fill in.")]
    return modal("Your answer", blocks, submit=submit, callback_id=callback_id, private_metadata=private_metadata)


def suggest(
    question: Question, *, block_id: str, action_id: str, query: str, withheld: Collection[str] = ()
) -> list[Block]:
    """What a select with too many choices to list offers for a query."""
    if action_id != ACTION:
        return []
    if block_id == CHOICE_BLOCK:
        return option_menu(question, withheld).search(query)
    found = inputs_of(question).get(block_id)
    return found.menu.search(query) if isinstance(found, Select) else []


def _field_blocks(inputs: dict[str, Input], *, may_reject: bool) -> list[Block]:
    """Fields outside any section come first. In the fullest form, each takes at most two blocks."""
    sections: dict[str, list[str]] = {"": []}
    for block_id, each in inputs.items():
        sections.setdefault(each.field.text("section"), []).append(block_id)
    spare_blocks = FIELD_BLOCKS // max(len(inputs), 1) - 2
    blocks: list[Block] = []
    for heading, block_ids in sections.items():
        above = [{"type": "header", "text": plain(heading, HEADER_TEXT)}] if heading else []
        for block_id in block_ids:
            each = inputs[block_id]
            if isinstance(each, Select) and not each.read_only and (legend := each.menu.legend()):
                parts = legend[0]["elements"][0]["elements"]
                title = f"{shorten(heading, HEADER_TEXT)}\n" if above else ""
                caption = f"{title}Choices for {shorten(each.field.label, HEADER_TEXT)}, in full"
                above = [paragraph(span(caption, bold=True), *parts[1:])]
            blocks += above
            blocks += [_read_only(each)] if each.read_only else _editable(block_id, each, may_reject, spare_blocks)
            above = []
    return blocks


def _editable(block_id: str, each: Input, may_reject: bool, spare_blocks: int) -> list[Block]:
    optional = may_reject or each.may_be_blank
    if isinstance(each, LongText):
        block, *further = _boxes(block_id, each)
    else:
        block, further = _input(block_id, each.field.label, each.element(optional=optional), optional=optional), []
    formatted = _formatted_description(each.field, spare_blocks)
    notes = _notes(each, needed_to_approve=may_reject and not each.field.default_fits)
    hint = " · ".join(filter(None, ["" if formatted else each.field.description, " ".join(filter(None, notes))]))
    return [block | ({"hint": plain(hint, LABEL_TEXT)} if hint else {}), *further, *formatted]


def _boxes(block_id: str, text: LongText) -> list[Block]:
    """Each is optional, since a part may be deleted."""
    label, boxes = text.field.label, text.boxes(block_id)
    return [
        _input(id, f"{shorten(label, _PART_LABEL if n > 1 else HEADER_TEXT)} ({n} of {len(boxes)})", box, optional=True)
        for n, (id, box) in enumerate(boxes.items(), 1)
    ]


def _formatted_description(field: Field, max_blocks: int) -> list[Block]:
    """A hint is plain text, so Markdown goes below the input, if it fits in the room that the field has."""
    text = field.description
    if not max_blocks or not text or text != field.text("description_md") or len(text) > LABEL_TEXT:
        return []
    room = 2 * size(text) + _MARKUP_SIZE
    blocks, cut = markdown_blocks(field.rules["description_md"], max_size=room, max_blocks=max_blocks, in_modal=True)
    return [] if cut else blocks


def _input(block_id: str, label: str, element: Block, *, optional: bool) -> Block:
    return {
        "type": "input",
        "block_id": block_id,
        "label": plain(label, LABEL_TEXT),
        "element": element | {"action_id": ACTION},
        "optional": optional,
    }


def _read_only(each: Input) -> Block:
    field = each.field
    note = f"\n{shorten(field.description, LABEL_TEXT)}".rstrip()
    block = paragraph(
        span(shorten(field.label, LABEL_TEXT), bold=True),
        span(f"{note}\nToo long to edit in Slack, so it is sent as it is. To change it, answer in Airflow."),
    )
    block["elements"].append({"type": "rich_text_preformatted", "elements": options.spans(to_text(field, INPUT_TEXT))})
    return block


def _notes(each: Input, *, needed_to_approve: bool) -> list[str]:
    field = each.field
    notes = [_HOW_TO_TYPE.get(field.kind, "")]
    bounds = [
        words.format(bound)
        for keyword, words in _BOUNDS.items()
        if type(bound := field.rules.get(keyword)) in (int, float)
    ]
    if bounds:
        notes.append(f"{shorten(', '.join(bounds), HEADER_TEXT).capitalize()}.")
    if field.kind is Kind.TEXT and field.text("format") in FORMATS:
        notes.append(f"Enter {FORMATS[field.text('format')]}.")
    if not isinstance(each, Select) and (examples := field.listed("examples")[:_SUGGESTIONS]):
        notes.append(f"Suggestions: {', '.join(map(one_line, examples))}")
    if each.hides_part_of_default:
        notes.append(f"Left as it is, this sends {one_line(field.default)}")
    if needed_to_approve:
        notes.append("Needed to approve.")
    return notes
