"""Which Slack ids, e-mails and Airflow usernames are one person's."""

from collections.abc import Collection, Iterable


class Aliases:
    def __init__(self, seen_together: Iterable[Collection[str]]) -> None:
        self._people: dict[str, frozenset[str]] = {}
        for names in seen_together:
            person = frozenset(names).union(*(self._people.get(name.lower(), ()) for name in names))
            self._people |= {name.lower(): person for name in person}

    def of(self, name: str) -> frozenset[str]:
        """Every known spelling of every name of this person."""
        return self._people.get(name.lower(), frozenset([name]))

    def usual_name(self, name: str) -> str:
        """The same for all of a person's names: an e-mail, if they have one."""
        return min(self.of(name), key=lambda each: ("@" not in each, each.isupper(), each))
