from bisect import bisect_left
from functools import reduce

import pytest

from hitl_slack.params import MAX_FIELDS
from hitl_slack_bot.core.form import obstacle, problems
from hitl_slack_bot.core.question import APPROVE, REJECT, Answer
from tests.slack.form.filling import Form, asking, param

DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}


def fields(count, default, **rules):
    return [param(default, key=f"f{n}", section=f"Part {n}", **rules) for n in range(count)]


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        (asking(param({}, properties={"pin": {"format": "password"}})), "secret"),
        (asking(*fields(MAX_FIELDS + 1, 1)), "46 fields"),
        (asking(options=tuple(map(str, range(10_001)))), "10,001 options"),
        (asking(body="x" * 1_000_001), "longer than"),
        (asking(param("x" * 300_000)), "too large"),
        (asking(param([0] * 200_000)), "too large"),
        (asking(param(reduce(lambda inner, _: [inner], range(2000), []))), "nested"),
        (asking(options=("a\x00",)), "cannot be sent back"),
        (asking(param(1, type="whole")), "not valid"),
        (asking(param("", pattern="(")), "not valid"),
        (asking(param(1, **{"$ref": "https://example.invalid/rules.json"})), "never fetched"),
        (asking(param(1, **{"$ref": "#"})), "circular"),
        (asking(param(1, **{"$ref": "#/$defs/absent"})), "incomplete"),
        (asking(param(1, **{"$ref": "#/$defs/d0", "$defs": DOUBLING})), "too slow"),
        (asking(param("a", pattern="((a{999}){999}){999}")), "too slow"),
        (asking(param(1, const=1, type="string")), "fixed value"),
    ],
)
def test_what_slack_cannot_carry_has_a_reason(question, reason):
    assert reason in obstacle(question)


@pytest.mark.parametrize(
    "grown",
    [
        lambda n: asking(param('語"\n' * 50 * n, type="string")),
        lambda n: asking(param("x" * 300 * n, type="string")),
        lambda n: asking(options=tuple(f"{k} {'x' * 300}" for k in range(n))),
        lambda n: asking(
            *fields(MAX_FIELDS, None, enum=[f"{k}{'x' * 80}" for k in range(n)]), options=(APPROVE, REJECT)
        ),
        lambda n: asking(*fields(15, list(range(n)), type="array", items={"enum": list(range(n))})),
        lambda n: asking(*fields(MAX_FIELDS, "x" * 3 * n, title="t" * 2 * n, description="d" * 2 * n)),
        lambda n: asking(*fields(30, "x" * 3 * n, description_md="*d* e " * (n // 20))),
    ],
)
def test_the_largest_request_with_no_obstacle_fits_a_modal(grown):
    largest = bisect_left(range(1, 1500), True, key=lambda n: obstacle(grown(n)) is not None)

    assert "too large" in obstacle(grown(largest + 1))
    assert Form(grown(largest)).text


@pytest.mark.parametrize(
    ("options", "values", "problem"),
    [
        ((), {"field": {}}, "No option"),
        (("a", "b"), {"field": {}}, "Only one"),
        (("private",), {"field": {}}, "not one that"),
        (("a",), {}, "missing"),
        (("a",), {"field": {}, "private": 1}, "does not ask"),
        (("a",), {"field": "private"}, "JSON object"),
        (("a",), {"field": {"private": "private"}}, "one of the keys"),
        (("a",), {"field": {"private": float("nan")}}, "finite"),
    ],
)
def test_the_last_check_names_the_problem_and_never_the_value(options, values, problem):
    question = asking(param({}, type="object", additionalProperties={"type": "number"}), options=("a", "b"))

    [found] = problems(question, Answer(options=options, values=values))

    assert problem in found
    assert "private" not in found
