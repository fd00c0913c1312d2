"""Who may answer. Each rule is decided once, here, with a reason that a person can act on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from hitl_slack.matching import fill
from hitl_slack.names import EVERYONE, is_email, is_user_id
from hitl_slack.rules import Part
from hitl_slack_bot.core import sign_off
from hitl_slack_bot.core.message import Note
from hitl_slack_bot.core.request import Terms, Vote, Who
from hitl_slack_bot.core.routes import Routing, UnreadableRoutes
from hitl_slack_bot.core.rules import Policy
from hitl_slack_bot.core.snapshot import UNKNOWN_STARTER
from hitl_slack_bot.core.wording import count, shorten

_MOST_NAMED = 10

_ADD_YOU = "to add you under [people] in the bot's settings"
_AIRFLOW_SAYS = {
    "unknown_user": (
        "No Airflow user matches your Slack account.",
        f" to give your Airflow user your Slack e-mail, or {_ADD_YOU}",
    ),
    "ambiguous_user": ("Several Airflow users match your Slack account.", f" {_ADD_YOU}"),
    "inactive_user": ("Your Airflow user is deactivated.", ""),
    "no_permission": ("Your Airflow role may not answer requests of this DAG.", ""),
}


@dataclass(frozen=True)
class Person:
    id: str
    email: str | None = None
    active: bool = True
    member: bool = True
    """A full member of the bot's workspace: neither a guest nor from another one."""


@dataclass(frozen=True)
class Account:
    """What Airflow says of a person and a request."""

    refusal: str | None
    id: str | None = None
    username: str | None = None
    email: str | None = None


@dataclass(frozen=True)
class Roster:
    """Whom the names in one request's terms stand for."""

    members: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Group or e-mail -> Slack user ids."""
    starter_ids: frozenset[str] = frozenset()
    bot_account: str | None = None
    unable: frozenset[str] = frozenset()
    """Named approvers who were found to be deactivated, or to be guests that a group alone cannot admit."""
    earlier_ids: frozenset[str] = frozenset()
    """Those whom `not_approver_of` bars."""
    unknown_approver: str | None = None
    """An Airflow user whom it bars, and who cannot be found in Slack."""

    @property
    def barred(self) -> frozenset[str]:
        return self.starter_ids | self.earlier_ids


@dataclass(frozen=True)
class Eligibility:
    """The facts needed to decide whether this person may answer."""

    terms: Terms
    rules: Policy
    roster: Roster
    person: Person
    account: Account | None
    identity: tuple[str, str] | None
    """How Airflow is to find them."""

    def refusal(self, *, rejecting: bool = False) -> Note | None:
        return refusal(self.terms, self.rules, self.roster, self.person, self.account, rejecting=rejecting)

    @property
    def who(self) -> Who:
        mapped = self.identity[1] if self.identity and self.identity[0] == "username" else None
        username = self.account.username if self.account else mapped
        return Who(slack_user=self.person.id, email=self.person.email, airflow_user=username)

    @property
    def vote(self) -> Vote:
        in_airflow = (self.account and self.account.id) or (self.identity and self.identity[1].lower())
        identity = f"airflow:{in_airflow}" if in_airflow else f"slack:{self.person.id}"
        fits, deputy_for = parts_of(self.rules, self.roster, self.person)
        return Vote(user=self.person.id, identity=identity, who=self.who, fits=fits, deputy_for=deputy_for)


class NotListed(Eligibility):
    """Airflow could not be asked, but the approver lists refuse this person whatever it would say."""

    def refusal(self, *, rejecting: bool = False) -> Note | None:
        return unlisted(self.rules, self.roster, self.person)


def airflow_identity(person: Person, routing: Routing) -> tuple[str, str] | None:
    """How Airflow is to find this person. A guest or outsider chooses their own e-mail, so it proves nothing."""
    email = person.email if person.member else None
    for people in (routing.own_people, routing.people):
        if username := people.get(person.id) or people.get(email or ""):
            return "username", username
    return ("email", email) if email else None


def slack_names(username: str, routing: Routing) -> list[str]:
    """The Slack ids and e-mails that are known to belong to an Airflow user."""
    named = [name for name, mapped in routing.people.items() if mapped.lower() == username.lower()]
    return [*named, username.lower()] if is_email(username) else named


def users_in(names: Iterable[str], roster: Roster) -> frozenset[str]:
    return frozenset(user for name in names for user in ([name] if is_user_id(name) else roster.members.get(name, ())))


def named_approvers(rules: Policy, roster: Roster) -> frozenset[str] | None:
    """The Slack users whom every list allows, or None when the lists leave it open."""
    limited = [users_in(names, roster) for names in rules.approver_lists if EVERYONE not in names]
    return frozenset.intersection(*limited) if limited else None


def awaited(rules: Policy, roster: Roster, votes: Sequence[Vote]) -> frozenset[str]:
    """The people, of those known by name, whose vote would count now."""
    named = named_approvers(rules, roster)
    named = users_in(rules.names, roster) if named is None else named
    lists = cache(lambda names: users_in(names, roster))
    use_of = cache(lambda fits: sign_off.use_of(rules, votes, fits))

    def would_count(user: str) -> bool:
        fits, _ = sign_off.parts_of(rules, lambda names: EVERYONE in names or user in lists(names))
        return use_of(fits) == "counts"

    return frozenset(filter(would_count, named - roster.barred - {vote.user for vote in votes}))


def staffing(rules: Policy, roster: Roster) -> tuple[str | None, set[str]]:
    """Why too few people could approve, if so. Otherwise some who would be enough."""
    named, excluded = named_approvers(rules, roster), roster.barred | roster.unable
    enough = sorted(named - excluded)[: rules.approvals] if named is not None else []
    if named is not None and len(enough) < rules.approvals:
        return f"It needs {count(rules.approvals, 'approver')}, and fewer than that may approve it.", set()
    for parts in rules.sign_offs:
        places: list[tuple[Part, list[str]]] = []
        for id, part in parts.items():
            users = named if EVERYONE in rules.signers(id, part) else users_in(rules.signers(id, part), roster)
            if users is not None:
                able = sorted((users if named is None else users & named) - excluded)
                places += [(part, able)] * min(part.approvals, len(able) + 1)
        for (part, _), user in zip(places, fill([able for _, able in places]), strict=True):
            if user is None:
                return f"Too few people may sign for “{part.name}”, as one person fills one place.", set()
            enough.append(user)
    return None, set(enough)


def closed_by_rules(terms: Terms, rules: Policy) -> str | None:
    """Why nobody may answer in Slack, whoever is in the workspace."""
    if rules.is_removed:
        return "This Airflow was removed from the bot's settings, so this card is no longer kept up to date."
    if terms.obstacle:
        return terms.obstacle
    if isinstance(rules.route, UnreadableRoutes):
        return "Its team's routes file cannot be read. `hitl-slack doctor` says why."
    if terms.hidden_by == "no_route":
        return "No route in the bot's settings gives this task a channel that the bot is in."
    if any(layer.link_only for layer in rules.layers):
        return "This request is set to be read and answered in Airflow only."
    if rules.link_only:
        return "Its route has changed since it was link-only or in a private channel, so its text stays in Airflow."
    if not rules.as_person and not rules.regular_approvers:
        return "No route in the bot's settings names approvers for this task."
    if rules.as_person and 0 < len(terms.assignees) < rules.people_needed:
        return f"It needs {count(rules.people_needed, 'approver')}, and is assigned to fewer than that."
    return None


def why_no_buttons(terms: Terms, rules: Policy, roster: Roster, *, rejecting: bool = False) -> str | None:
    """Why nobody may answer in Slack. What only stops an approval is left out when `rejecting`."""
    if reason := closed_by_rules(terms, rules):
        return reason
    if not rules.as_person and terms.assignees and roster.bot_account not in {user.id for user in terms.assignees}:
        return "It is assigned to particular Airflow users, and the bot's account is not one of them."
    if named_approvers(rules, roster) == frozenset():
        return "Its approvers, as the route and the DAG name them, include nobody in this workspace."
    return None if rejecting else staffing(rules, roster)[0] or who_is_unknown(terms, rules, roster)


def who_is_unknown(terms: Terms, rules: Policy, roster: Roster) -> str | None:
    """A rule bars someone, and the bot cannot tell who."""
    cure = "An admin can map their Slack account to exactly that name, under [people] in its settings."
    starter, earlier = (
        "Whoever started the run may not approve it",
        f"Whoever approved {_earlier(rules)} may not approve this",
    )
    if not rules.self_approval and terms.starter == UNKNOWN_STARTER:
        return f"{starter}, and Airflow 3.1 does not say who, if a DAG triggered it."
    if not rules.self_approval and terms.starter and not roster.starter_ids:
        return f"{starter}, and the bot cannot tell who {terms.starter} is in Slack. {cure}"
    if rules.not_approver_of and terms.earlier_approvers is None:
        return f"{earlier}, and the bot cannot tell who did. That task may be unanswered so far, or not in this DAG."
    if rules.not_approver_of and roster.unknown_approver:
        return f"{earlier}, and the bot cannot tell who {roster.unknown_approver} is in Slack. {cure}"
    return None


def refusal(
    terms: Terms, rules: Policy, roster: Roster, person: Person, account: Account | None, *, rejecting: bool
) -> Note | None:
    """Why this person may not answer. `account` is needed where the bot answers as the person."""
    if reason := why_no_buttons(terms, rules, roster, rejecting=rejecting):
        return Note(text=f"This cannot be answered in Slack. {reason}")
    return personal_refusal(terms, rules, roster, person, account, rejecting=rejecting)


def personal_refusal(
    terms: Terms, rules: Policy, roster: Roster, person: Person, account: Account | None, *, rejecting: bool
) -> Note | None:
    """The same, for a request that is known to be answerable in Slack."""
    if not person.active:
        return Note(text="This Slack account is not an active person's, so it cannot answer.")
    if note := unlisted(rules, roster, person):
        return note
    if rules.as_person and (denied := _airflow_refusal(terms, account)):
        return denied
    if not rules.self_approval and not rejecting and _started_it(terms, roster, person, account):
        return Note(text="You started this run, so someone else has to approve it.")
    if rules.not_approver_of and not rejecting and _approved_earlier(terms, roster, person, account):
        return Note(text=f"You approved {_earlier(rules)} in this run, so someone else has to approve this.")
    return None


def unlisted(rules: Policy, roster: Roster, person: Person) -> Note | None:
    """The one refusal that needs nothing from Airflow."""
    return (
        None
        if all(_is_on(names, person, roster) for names in rules.approver_lists)
        else _who_can(rules, roster, person)
    )


def parts_of(rules: Policy, roster: Roster, person: Person) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return sign_off.parts_of(rules, lambda names: _is_on(names, person, roster))


def _is_on(names: tuple[str, ...], person: Person, roster: Roster) -> bool:
    if person.id in names:
        return True
    groups = (name for name in names if not is_email(name))
    in_group = any(person.id in roster.members.get(name, ()) for name in groups)
    return person.member and (EVERYONE in names or person.email in names or in_group)


def _who_can(rules: Policy, roster: Roster, person: Person) -> Note:
    why = "You are not an approver of this request."
    if not person.member:
        why = "Guests and people from other workspaces can answer only when named by their Slack user id."
    others = sorted((named_approvers(rules, roster) or frozenset()) - {person.id})
    if not others:
        return Note(text=why, advice="Ask a full member of this workspace.")
    more = f" ({len(others)} people)" if len(others) > _MOST_NAMED else ""
    return Note(text=why, advice=f"Ask one who is{more}:", people=tuple(others[:_MOST_NAMED]))


def _airflow_refusal(terms: Terms, account: Account | None) -> Note | None:
    code = account.refusal if account else "unknown_user"
    if code is None:
        return None
    if code == "not_assigned":
        names = tuple(f"“{user.name}”" for user in terms.assignees[:_MOST_NAMED])
        return Note(text="This request is assigned to others in Airflow.", advice="Ask:", people=names)
    why, cure = _AIRFLOW_SAYS.get(code, ("Airflow does not let you answer this.", ""))
    return Note(text=why, advice=f"Ask an Airflow admin{cure}.")


def _started_it(terms: Terms, roster: Roster, person: Person, account: Account | None) -> bool:
    return bool(terms.starter) and (person.id in roster.starter_ids or _goes_by([terms.starter], person, account))


def _approved_earlier(terms: Terms, roster: Roster, person: Person, account: Account | None) -> bool:
    names = [name for who in terms.earlier_approvers or () for name in (who.email, who.airflow_user)]
    return person.id in roster.earlier_ids or _goes_by(names, person, account)


def _goes_by(names: Iterable[str | None], person: Person, account: Account | None) -> bool:
    own = (person.email, account and account.username, account and account.email)
    return bool({name.lower() for name in names if name} & {name.lower() for name in own if name})


def _earlier(rules: Policy) -> str:
    return shorten(" or ".join(rules.not_approver_of), 200)
