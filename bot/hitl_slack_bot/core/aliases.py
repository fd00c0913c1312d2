"""Which Slack ids, e-mails and Airflow usernames are one person's."""

from collections.abc import Collection, Iterable

_IN = " › "


def qualified(username: str, deployment: str) -> str:
    """One username can be two people's in two Airflows. An e-mail cannot."""
    return f"{deployment}{_IN}{username}" if deployment and "@" not in username else username


def unqualified(name: str) -> str:
    return name.split(_IN, 1)[-1]


class Aliases:
    def __init__(self, seen_together: Iterable[Collection[str]]) -> None:
        self._people: dict[str, frozenset[str]] = {}
        for names in seen_together:
            person = frozenset(names).union(*(self._people.get(name.lower(), ()) for name in names))
            self._people |= {name.lower(): person for name in person}

    def of(self, name: str) -> frozenset[str]:
        """Every known spelling of every name of this person."""
        return self._people.get(name.lower(), frozenset([name]))

    def matching(self, name: str) -> frozenset[str]:
        """As `of`, but a username stands for whoever has it in any Airflow."""
        return self.of(name).union(*(each for key, each in self._people.items() if unqualified(key) == name.lower()))

    def usual_name(self, name: str) -> str:
        """The same for all of a person's names: an e-mail, if they have one."""
        return min(self.of(name), key=lambda each: ("@" not in each, each.isupper(), each))
