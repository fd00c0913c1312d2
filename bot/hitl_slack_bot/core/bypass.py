"""Endings that went round a rule about who must agree."""

from hitl_slack_bot.core.request import Request
from hitl_slack_bot.core.rules import Policy
from hitl_slack_bot.core.snapshot import UNKNOWN_STARTER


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
        how, names = "This answer, given in Airflow,", {outcome.by.id.lower(), outcome.by.name.lower()}
        starters = [] if terms.starter is None else [None if terms.starter == UNKNOWN_STARTER else terms.starter]
        earlier = [None] if terms.earlier_approvers is None else [who.airflow_user for who in terms.earlier_approvers]
        for rule, barred in (("self_approval", starters), ("not_approver_of", earlier)):
            if rule in kept and not names & {name.lower() for name in barred if name}:
                kept[rule] = all(barred) or None
    elif outcome.kind == "defaulted":
        how = "The timeout's default"
    elif (outcome.kind, outcome.task) == ("unanswered", "done"):
        how = "Marking the task successful"
    else:
        return None
    for verdict, went in ((False, "went"), (None, "may have gone")):
        if broken := [rule for rule in kept if kept[rule] is verdict]:
            return f"{how} {went} round the rule{'s' * (len(broken) > 1)} {' and '.join(broken)}."
    return None
