"""The count of a sign-off, against a search of every way to give voters places."""

from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hitl_slack.rules import BadKeys, Part, Rules, read_keys
from hitl_slack_bot.core import sign_off, votes
from hitl_slack_bot.core.question import Answer
from hitl_slack_bot.core.request import Request, Vote
from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.core.rules import rules_for
from tests.support.requests import a_request

PEOPLE = ["U0A", "U0B", "U0C", "U0D", "U0E", "U0F"]
groups = st.lists(st.sampled_from(PEOPLE), min_size=1, unique=True).map(tuple)
parts = st.lists(st.tuples(groups, st.integers(1, 2)), min_size=1, max_size=3).map(
    lambda drawn: tuple(Part(f"part {n}", names, needed) for n, (names, needed) in enumerate(drawn))
)


def can_be_met(parts, people):
    places = [part for part in parts for _ in range(part.approvals)]
    return any(
        all(map(lambda part, user: user in part.approvers, places, each)) for each in permutations(people, len(places))
    )


def in_force(parts, **more):
    return rules_for(a_request().terms, Routing((Route(sign_off=parts, **more),)))


def vote_of(user, rules):
    return Vote(user=user, identity=user, fits=sign_off.parts_of(rules, lambda names: user in names)[0])


@given(parts, groups, st.booleans())
def test_votes_meet_a_sign_off_exactly_when_some_seating_does(parts, voters, in_order):
    rules = in_force(parts, in_order=in_order)
    cast = [vote_of(user, rules) for user in voters]
    assert sign_off.is_met(rules, cast) == can_be_met(parts, voters)
    signed = [(vote.user, step.part) for step in sign_off.checklist(rules, cast) for vote in step.signed]
    assert len({user for user, _ in signed}) == len(signed) and all(user in part.approvers for user, part in signed)


@given(parts, groups, st.booleans())
def test_whatever_the_order_of_clicks_no_refusal_makes_a_dead_end(parts, voters, in_order):
    rules, request = in_force(parts, in_order=in_order), a_request()
    # In order, someone who was too early comes back. Otherwise everyone clicks once.
    for user in voters * (len(PEOPLE) if in_order else 1):
        counted = votes.cast(request, vote_of(user, rules), Answer(options=("Approve",)), rules)
        if isinstance(counted, votes.Decided):
            break
        request = counted if isinstance(counted, Request) else request
        assert all(vote.part for vote in sign_off.with_parts(rules, request.votes))
    assert isinstance(counted, votes.Decided) == can_be_met(parts, voters)


@given(parts)
def test_a_sign_off_is_refused_at_load_exactly_when_its_people_cannot_meet_it(parts):
    written = {"sign_off": [vars(part) for part in parts]}
    if can_be_met(parts, PEOPLE):
        assert read_keys(Rules, written) == {"sign_off": parts}
    else:
        with pytest.raises(BadKeys, match=r"part 'part \d' cannot be met"):
            read_keys(Rules, written)
