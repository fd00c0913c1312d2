"""Hypothesis strategies for whatever a DAG can ask."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from hitl_slack_bot.core.question import APPROVE, REJECT, Param, Question

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

MARKUP = "<!everyone> @channel <@U0APPROVER> <!subteam^S0OWNERS> <https://example.com/a|https://example.com/b> *&amp;*"
AWKWARD = ["", " ", " padded ", "a\r\nb\n", "e\u0301", "null", "1", "true", "確認 🚀", MARKUP]

short_texts = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=12)
long_texts = st.builds(
    lambda filler, count, middle: filler * count + middle + filler * count,
    st.sampled_from(["x", "語", "a b ", '"\n']),
    st.sampled_from([20, 40, 200, 1600]),
    short_texts,
)
texts = st.one_of(short_texts, short_texts, long_texts)
numbers = st.sampled_from([0, 1, 1.0, -0.0, 1e-7, 1e22, 2**53 + 1]) | st.integers(-99, 99) | st.floats(-99, 99)
scalars = st.none() | st.booleans() | numbers | short_texts
json_values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(short_texts, inner, max_size=3), max_leaves=5
)
_many_names = st.sampled_from([6, 10, 11, 100, 101]).map(lambda count: [f"shard {n}" for n in range(count)])

_FORMATTED = {
    "date": ["2027-03-04", "0001-01-01", "2027-02-30"],
    "time": ["06:15:00", "6:15:59", "06:15"],
    "date-time": ["2027-03-04T05:06:07.8-03:30", "2027-03-04T05:06:00", "1969-01-01T00:00:00Z", "soon"],
    "duration": ["PT5M", "5 minutes"],
    "email": ["owner@example.com"],
    "ipv4": ["192.0.2.7"],
    "multiline": ["one\ntwo\n"],
}


def _typed(name, default, **optional):
    types = st.sampled_from([name, name, [name, "null"]])
    return st.tuples(st.fixed_dictionaries({"type": types}, optional=optional), default)


def _choice(values):
    one = st.sampled_from(values)
    several = st.lists(one, max_size=3)
    return st.one_of(
        st.tuples(st.just({"enum": values}), one),
        st.tuples(st.just({"type": "array", "items": {"enum": values}}), several),
        st.tuples(st.just({"type": "array", "examples": values}), several),
        st.tuples(st.just({"type": "string", "examples": values}), one),
    )


_rules_and_default = st.one_of(
    _typed("string", texts, minLength=st.integers(0, 3), maxLength=st.integers(0, 20), pattern=st.just(r"^\w+\b")),
    _typed("integer", st.integers(-99, 99), minimum=numbers, maximum=numbers, multipleOf=st.just(2)),
    _typed("number", numbers, minimum=numbers, exclusiveMaximum=numbers),
    _typed("boolean", st.booleans()),
    _typed("array", st.lists(texts, max_size=3), items=st.just({"type": "string"}), minItems=st.just(1)),
    _typed("array", st.lists(json_values, max_size=3), items=st.just({"type": "number"}), uniqueItems=st.just(True)),
    _typed("object", st.dictionaries(short_texts, json_values, max_size=3), required=st.just(["id"])),
    st.sampled_from(sorted(_FORMATTED)).flatmap(
        lambda name: _typed("string", st.sampled_from(_FORMATTED[name])).map(
            lambda pair: (pair[0] | {"format": name}, pair[1])
        )
    ),
    (st.lists(texts | json_values, min_size=1, max_size=5) | _many_names).flatmap(_choice),
    json_values.map(lambda value: ({"const": value}, value)),
    st.tuples(
        st.sampled_from([{}, {"type": ["string", "integer"]}, {"anyOf": [{"type": "integer"}, {"type": "null"}]}]),
        json_values,
    ),
)
_notes = st.dictionaries(st.sampled_from(["title", "section", "description_md"]), texts, max_size=2)


@st.composite
def params(draw):
    """Any param but a secret one. Some have a default that breaks their own schema."""
    rules, default = draw(_rules_and_default)
    if draw(st.integers(0, 5)) == 5:
        default = draw(json_values)
    return Param(
        key=draw(short_texts), default=default, description=draw(st.none() | texts), rules=rules | draw(_notes)
    )


@st.composite
def questions(draw, max_params=4):
    options = draw(st.sampled_from([[APPROVE, REJECT], ["OK"]]) | st.lists(texts, min_size=1, max_size=7) | _many_names)
    multiple = options != [APPROVE, REJECT] and draw(st.booleans())
    return Question(
        subject=draw(texts),
        body=draw(texts),
        options=tuple(options),
        defaults=tuple(draw(st.lists(st.sampled_from(options), max_size=3 if multiple else 1, unique=True))),
        multiple=multiple,
        params=tuple(draw(st.lists(params(), max_size=max_params, unique_by=lambda param: param.key))),
    )
