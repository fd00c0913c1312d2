"""Rules whose templates give less than they should."""

import pytest

from hitl_slack.arguments import read_rules

PART = {"name": "Finance", "approvers": ["@finance"]}


@pytest.mark.parametrize("given", [None, "", " ", "None", [], "[]", [None], "['manager', '']", "manager,"])
@pytest.mark.parametrize(
    "written",
    [
        {"not_approver_of": "{{ x }}"},
        {"not_approver_of": ["manager", "{{ x }}"]},
        {"sign_off": "{{ x }}"},
        {"sign_off": [PART, "{{ x }}"]},
    ],
)
def test_a_template_that_leaves_a_gap_in_a_rule_is_refused(written, given):
    with pytest.raises(ValueError, match="gave nothing"):
        read_rules(written, lambda _: given)


@pytest.mark.parametrize("given", [None, "", "None"])
@pytest.mark.parametrize("rule", ["approvals", "self_approval", "confirm", "link_only", "in_order", "reason"])
def test_no_rule_falls_to_its_default_when_its_template_gives_nothing(rule, given):
    with pytest.raises(ValueError, match=rule):
        read_rules({rule: "{{ x }}"}, lambda _: given)


def test_an_empty_list_may_be_written_out_and_a_template_may_name_nobody():
    written = {"not_approver_of": [], "sign_off": [], "approvers": "{{ x }}"}
    assert read_rules(written, lambda _: None) == {"not_approver_of": [], "sign_off": [], "approvers": []}
