"""Endings that went round a rule about who must agree."""

from collections.abc import Sequence

from hitl_slack_bot.core.question import AirflowUser
from hitl_slack_bot.core.request import GuardRecord, Request, Who
from hitl_slack_bot.core.routes import UnreadableRoutes
from hitl_slack_bot.core.rules import Policy
from hitl_slack_bot.core.snapshot import UNKNOWN_RESPONDER, UNKNOWN_STARTER


def bypass(request: Request, rules: Policy) -> str | None:
    """What to say of the ending. None if it kept the rules, as an answer from Slack and any Reject do."""
    outcome, terms = request.outcome, request.terms
    if (
        outcome is None
        or outcome.slack_users
        or (outcome.answer and request.question.is_rejected_by(outcome.answer.options))
    ):
        return None
    kept: dict[str, bool | None] = dict.fromkeys(rules.guarded, False)
    if outcome.kind == "answered" and outcome.by:
        how, guard = "This answer, given in Airflow,", request.guard_record
        starter = Who(airflow_user=None if terms.starter == UNKNOWN_STARTER else terms.starter)
        barred = {
            "self_approval": (starter,) if terms.starter else (),
            "not_approver_of": (Who(),) if terms.earlier_approvers is None else terms.earlier_approvers,
        }
        kept |= {rule: _is_none_of(barred[rule], outcome.by, guard) for rule in kept if rule in barred}
        kept |= {rule: False for rule in kept if guard and rule in guard.overrode}
    elif outcome.kind == "defaulted":
        how = "The timeout's default"
    elif (outcome.kind, outcome.task) == ("unanswered", "done"):
        how = "Marking the task successful"
    else:
        return None
    for verdict, went in ((False, "went"), (None, "may have gone")):
        if broken := [rule for rule in kept if kept[rule] is verdict]:
            return f"{how} {went} round the rule{'s' * (len(broken) > 1)} {' and '.join(broken)}."
    if isinstance(rules.route, UnreadableRoutes):
        return f"{how} may have gone round a rule in its team's routes file, which cannot be read."
    return None


def _is_none_of(barred: Sequence[Who], by: AirflowUser, guard: GuardRecord | None) -> bool | None:
    """Whether someone else answered. None if that cannot be told."""
    if barred and by == UNKNOWN_RESPONDER:
        return None
    own = _lowered(by.id, by.name, *((guard.who.airflow_user, guard.who.email) if guard else ()))
    if any(own & _lowered(who.airflow_user, who.email) for who in barred):
        return False
    if guard:
        # It looks people up by e-mail too, and refuses when in doubt.
        return all(who.airflow_user or who.email for who in barred) or None
    # Under FAB, Airflow 3.4 gives a number and a full name, and a voter in Slack is known only by username.
    is_full_name = by.id != by.name and " " in by.name
    return all(who.airflow_user and not (is_full_name and who.slack_user) for who in barred) or None


def _lowered(*names: str | None) -> set[str]:
    return {name.lower() for name in names if name}
