import pytest

from hitl_slack.rules import Rules
from hitl_slack_bot.core import policy
from hitl_slack_bot.core.policy import Account, Person, Roster
from hitl_slack_bot.core.question import AirflowUser
from hitl_slack_bot.core.request import Terms
from hitl_slack_bot.core.routes import Route, Routing
from hitl_slack_bot.core.rules import rules_for

MEMBER = Person("U0MEMBER", "member@example.com")
GUEST = Person("U0GUEST", "guest@example.com", member=False)
MEMBERS = {
    "@leads": frozenset({"U0MEMBER", "U0GUEST", "U0OTHER"}),
    "@others": frozenset({"U0OTHER"}),
    "member@example.com": frozenset({"U0MEMBER"}),
    "guest@example.com": frozenset({"U0GUEST"}),
}


def refusal(person, route, *, answer_as="bot", account=None, rejecting=False, starter_ids=(), **facts):
    terms = Terms(dag_id="pay", task_id="approve", **facts)
    rules = rules_for(terms, Routing((route,) if route else (), answer_as=answer_as))
    roster = Roster(MEMBERS, frozenset(starter_ids), bot_account="bot")
    return policy.refusal(terms, rules, roster, person, account, rejecting=rejecting)


@pytest.mark.parametrize("name", ["U0MEMBER", "member@example.com", "@leads", "everyone"])
def test_a_member_is_an_approver_by_id_email_group_or_as_everyone(name):
    assert refusal(MEMBER, Route(approvers=(name,))) is None


@pytest.mark.parametrize("name", ["guest@example.com", "@leads", "everyone"])
def test_a_guest_counts_only_by_id(name):
    assert "Guests" in refusal(GUEST, Route(approvers=(name,))).text
    assert refusal(GUEST, Route(approvers=(name, "U0GUEST"))) is None


def test_someone_else_is_told_who_can():
    assert refusal(MEMBER, Route(approvers=("@others", "U0THIRD"))).people == ("U0OTHER", "U0THIRD")


def test_a_deactivated_approver_is_refused():
    assert refusal(Person("U0MEMBER", active=False), Route(approvers=("U0MEMBER",)))


def test_a_notifier_narrows_the_route_and_never_widens_it():
    narrowed = (Rules(approvers=("@others",)),)
    assert refusal(MEMBER, Route(approvers=("@leads",)), restrictions=narrowed).people == ("U0OTHER",)
    assert refusal(MEMBER, Route(approvers=("@others",)), restrictions=(Rules(approvers=("everyone",)),))


def test_the_strictest_of_the_route_and_every_notifier_holds():
    limits = (Rules(approvals=3, confirm=True), Rules(self_approval=False), Rules())
    terms = Terms(dag_id="pay", task_id="approve", restrictions=limits)
    rules = rules_for(terms, Routing((Route(approvals=2, link_only=True),)))
    assert (rules.approvals, rules.confirm, rules.self_approval, rules.link_only) == (3, True, False, True)


@pytest.mark.parametrize(
    ("route", "facts", "reason"),
    [
        (None, {"restrictions": (Rules(approvers=("everyone",)),)}, "No route"),
        (Route(), {}, "No route"),
        (Route(approvers=()), {}, "nobody"),
        (Route(approvers=("@others",)), {"restrictions": (Rules(approvers=("U0MEMBER",)),)}, "nobody"),
        (Route(approvers=("@unknown",)), {}, "nobody"),
        (Route(approvers=("U0MEMBER",), approvals=2), {}, "needs 2"),
        (Route(approvers=("everyone",), link_only=True), {}, "Airflow only"),
        (Route(approvers=("everyone",)), {"assignees": (AirflowUser(id="7", name="lead"),)}, "assigned"),
        (Route(approvers=("everyone",), self_approval=False), {"starter": "root"}, "cannot tell who root"),
    ],
)
def test_a_request_that_nobody_may_answer_says_why(route, facts, reason):
    assert reason in refusal(MEMBER, route, **facts).text


def test_the_bot_answers_where_its_account_is_assigned():
    assert refusal(MEMBER, Route(approvers=("everyone",)), assignees=(AirflowUser(id="bot", name="bot"),)) is None


def test_whoever_started_the_run_may_reject_but_not_approve():
    route = Route(approvers=("everyone",), self_approval=False)
    started = {"starter": "member", "starter_ids": ["U0MEMBER"]}
    assert "You started" in refusal(MEMBER, route, **started).text
    assert refusal(MEMBER, route, rejecting=True, **started) is None
    assert refusal(MEMBER, route, starter=None) is None


def test_the_starter_is_known_by_their_airflow_user_on_a_second_slack_account():
    account = Account(None, "7", "Member")
    said = refusal(
        MEMBER,
        Route(self_approval=False),
        answer_as="person",
        account=account,
        starter="member",
        starter_ids=["U0FIRST"],
    )
    assert "You started" in said.text


@pytest.mark.parametrize(
    "code", ["unknown_user", "ambiguous_user", "inactive_user", "no_permission", "not_assigned", "new"]
)
def test_as_the_person_airflow_has_the_last_word(code):
    assert refusal(MEMBER, None, answer_as="person", account=Account(code))
    assert refusal(MEMBER, None, answer_as="person", account=Account(None)) is None


def test_as_the_person_approvers_still_narrow_and_no_account_means_no():
    assert refusal(MEMBER, Route(approvers=("@others",)), answer_as="person", account=Account(None))
    assert refusal(MEMBER, None, answer_as="person", account=None)


def test_a_guests_email_never_names_an_airflow_user():
    by_email = Routing(people={"guest@example.com": "admin"})
    assert policy.airflow_identity(GUEST, by_email) is None
    assert policy.airflow_identity(GUEST, Routing(people={"U0GUEST": "auditor"})) == ("username", "auditor")
    assert policy.airflow_identity(MEMBER, by_email) == ("email", "member@example.com")


def test_the_first_route_that_matches_wins_whatever_the_letter_case():
    tagged, finance, rest = Route(tags=("PCI",)), Route(dags=("finance_*",), tasks=("pay*",)), Route()
    routing = Routing((tagged, finance, rest))
    assert routing.route_for("finance_daily", "pay", ["pci"]) is tagged
    assert routing.route_for("Finance_daily", "payout", []) is finance
    assert routing.route_for("finance_daily", "review", []) is rest
