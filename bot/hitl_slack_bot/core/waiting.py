"""Whom a request waits for, and what would give buttons to a card that has none."""

from hitl_slack_bot.core.policy import slack_names
from hitl_slack_bot.core.request import Request, Who
from hitl_slack_bot.core.rules import Policy
from hitl_slack_bot.core.sign_off import checklist


def waits_for(request: Request, rules: Policy) -> tuple[str, ...]:
    """People and groups as the rules name them, so that nobody need be looked up. Empty when no rule names any."""
    open_parts = [step for step in checklist(rules, request.votes) if step.is_open and step.missing]
    names = [name for step in open_parts for name in rules.signers(step.id, step.part)]
    if request.terms.assignees and (rules.as_person or request.why_no_buttons):
        names = names or [user.name for user in request.terms.assignees]
    if not (names or request.why_no_buttons) and rules.approver_lists:
        # A notifier can only narrow its route's list, so the last is the closest.
        names = list(rules.approver_lists[-1])
    done = _cannot_approve(request, rules)
    return tuple(name for name in dict.fromkeys(names) if name.lower() not in done)


def _cannot_approve(request: Request, rules: Policy) -> set[str]:
    """The names, in lower case, of those who have voted and those whom a rule keeps out."""
    terms = request.terms
    people = [(vote.who or Who()).but(slack_user=vote.user) for vote in request.votes]
    if rules.not_approver_of:
        people += terms.earlier_approvers or ()
    if not rules.self_approval:
        people.append(Who(airflow_user=terms.starter))
    names = [name for who in people for name in (who.slack_user, who.email, who.airflow_user) if name]
    names += [name for who in people if who.airflow_user for name in slack_names(who.airflow_user, rules.routing)]
    return {name.lower() for name in names}


def cure_for_no_buttons(request: Request, rules: Policy) -> str:
    terms = request.terms
    if terms.obstacle:
        return "Answer it in Airflow. For later runs, change the DAG."
    if terms.hidden_by == "no_route":
        return "Give its route a channel, and invite the bot there."
    if any(layer.link_only for layer in rules.layers):
        return "Answer it in Airflow, or remove link_only from its route and notifier."
    if rules.link_only:
        return "Answer it in Airflow, or route it to a private channel."
    if not rules.as_person and rules.regular_approvers is None:
        return "Give its route approvers."
    if terms.assignees and not rules.as_person and request.dead_end is None:
        return "Answer it in Airflow, set HITL_SLACK_ANSWER_AS=person, or assign the bot's account too."
    return "Change its approvers or rules, or [people]. `hitl-slack doctor` checks each name."
