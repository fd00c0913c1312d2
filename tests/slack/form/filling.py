"""A form as the sandbox's client holds it, with no server in between."""

import json

from hypothesis import strategies as st

from hitl_slack_bot.core.form import obstacle
from hitl_slack_bot.core.question import Param, Question
from hitl_slack_bot.slack.form import form_view, read_form, suggest
from hitl_slack_demo.sandbox.forms import initial_values, label_of, objection_to, state_of, value_in
from hitl_slack_demo.sandbox.validation import pings_in, problems_in_view, visible_text
from tests.support.strategies import json_values, numbers, questions, short_texts

carried_questions = questions().filter(lambda question: obstacle(question) is None)


def param(default, key="field", **rules):
    return Param(key=key, default=default, rules=rules)


def asking(*params, options=("OK",), **more):
    return Question(subject="Release the build?", options=options, params=params, **more)


def exactly(value):
    """Tells true from 1 from 1.0, which `==` does not."""
    return json.dumps(value, sort_keys=True)


class Form:
    def __init__(self, question, chosen=None, withheld=()):
        assert obstacle(question) is None
        self.question, self.chosen, self.withheld = question, chosen, withheld
        self.view = form_view(question, chosen=chosen, withheld=withheld, callback_id="form", private_metadata="")
        assert problems_in_view(self.view) == []
        assert pings_in(self.view) == []
        self.text = visible_text(self.view["blocks"])
        self.inputs = [block for block in self.view["blocks"] if block["type"] == "input"]
        self.state = initial_values(self.inputs)

    def input(self, label="field"):
        return next(block for block in self.inputs if label_of(block) == label)

    def options(self, block, query=""):
        where = {"block_id": block["block_id"], "action_id": block["element"]["action_id"]}
        return block["element"].get("options") or suggest(self.question, query=query, withheld=self.withheld, **where)

    def value(self, block):
        return value_in(self.state[block["block_id"]][block["element"]["action_id"]])

    def put(self, block, value):
        self.state[block["block_id"]] = {block["element"]["action_id"]: state_of(block["element"], value)}

    def enter(self, value, label="field"):
        block = self.input(label)

        def option(text):
            return next(each for each in self.options(block, text) if each["text"]["text"] == text)

        if value and self.options(block):
            value = [option(text) for text in value] if isinstance(value, list) else option(value)
        self.put(block, value)
        return self

    def objections(self):
        return [found for block in self.inputs if (found := objection_to(block, self.value(block)))]

    def submit(self):
        return read_form(self.question, chosen=self.chosen, withheld=self.withheld, state=self.state)


_TYPED = {
    "plain_text_input": short_texts | json_values.map(json.dumps) | st.sampled_from(["PT1H", "a@example.com", "[NaN]"]),
    "number_input": numbers.map(str),
    "datepicker": st.dates().map(str),
    "timepicker": st.times().map(lambda time: f"{time:%H:%M}"),
    "datetimepicker": st.integers(0, 10**10),
}


@st.composite
def filled_forms(draw):
    form = Form(draw(carried_questions))
    for block in form.inputs:
        kind = block["element"]["type"]
        entries = _TYPED[kind] if kind in _TYPED else st.sampled_from(form.options(block))
        if kind == "checkboxes" or kind.startswith("multi_"):
            entries = st.lists(entries, min_size=1, max_size=3)
        kept = st.just(form.value(block))
        form.put(block, draw(entries if block["block_id"] == "choice" else st.one_of(entries, kept, st.none())))
    return form
