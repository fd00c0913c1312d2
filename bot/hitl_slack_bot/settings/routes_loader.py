"""Reads the routes file and those that it includes, at the start and whenever one changes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from hitl_slack.patterns import any_fits
from hitl_slack_bot.core.routes import Route, Routing, UnreadableRoutes
from hitl_slack_bot.settings.problems import SettingsError, read_text
from hitl_slack_bot.settings.routes_file import RoutesFile, check_whole, parse_routes, team_route

_STEADY_POLLS = 3


@dataclass
class RoutesLoader:
    path: Path
    base: Routing
    """What the environment gives: the Airflows, and the last route."""
    knows_airflows: bool = True
    """False where the file is checked apart from the settings."""
    _last_good: dict[Path, str] = field(default_factory=dict)
    _loaded: Mapping[Path, str | None] = field(default_factory=dict)
    _seen: list[Mapping[Path, str | None]] = field(default_factory=list)

    def load(self) -> Routing:
        """Raises SettingsError only for a main file that has had no good version."""
        routing, self._loaded, self._last_good = self._read()
        return routing

    def poll(self) -> Routing | None:
        """The new routes, once the files have changed and then stood still: half a file can be valid TOML."""
        if all(self._text_or_none(path) == text for path, text in self._loaded.items()):
            self._seen.clear()
            return None
        routing, texts, good = self._read()
        self._seen = [*(each for each in self._seen if each == texts), texts]
        if len(self._seen) < _STEADY_POLLS:
            return None
        self._loaded, self._last_good, self._seen = texts, good, []
        return routing

    def _read(self) -> tuple[Routing, dict[Path, str | None], dict[Path, str]]:
        texts: dict[Path, str | None] = {}
        good: dict[Path, str] = {}
        problems: list[str] = []

        def parsed(path: Path, outer: Route | None) -> RoutesFile | None:
            try:
                texts[path] = None
                texts[path] = text = read_text(path, str(path) if outer else f"HITL_SLACK_CONFIG: {path}")
                found = self._checked(path, parse_routes(path, text, outer))
                check_whole(path, text, self._last_good.get(path, text))
                good[path] = text
                return found
            except SettingsError as error:
                if outer is None and path not in self._last_good:
                    raise
                problems.extend(error.problems)
            with suppress(KeyError, SettingsError):
                good[path] = self._last_good[path]
                return parse_routes(path, good[path], outer)
            return None

        main = parsed(self.path, None)
        assert main
        routes = (*(each for route in main.routes for each in self._with_included(route, parsed)), *self.base.routes)

        def seen_by(airflow: Routing) -> Routing:
            own = main.people.get(airflow.name.lower(), {}) if airflow.name else {}
            return replace(airflow, routes=routes, people={**main.people.get("", {}), **own}, own_people=own)

        others = {name: seen_by(other) for name, other in self.base.others.items()}
        return replace(seen_by(self.base), others=others, problems=tuple(problems)), texts, good

    def _with_included(self, route: Route, parsed: Callable[[Path, Route], RoutesFile | None]) -> list[Route]:
        """The outer route comes last, and takes what the file's routes leave."""
        if route.include is None:
            return [route]
        team = parsed(self.path.parent / route.include, route)
        return [*(team.routes if team else [team_route(route, {}, UnreadableRoutes)]), route]

    def _checked(self, path: Path, file: RoutesFile) -> RoutesFile:
        """After a typo or a rename, requests would pass the route that was meant for them, and fall to a laxer one."""
        if not self.knows_airflows:
            return file
        if not self.base.name and any(route.airflow for route in file.routes):
            raise SettingsError(
                "a route has the key airflow, but the Airflow at AIRFLOW_HOST has no name: set HITL_SLACK_NAME"
            )
        names = [name for name in (self.base.name, *self.base.others) if name]
        written = {f'airflow = "{pattern}"': pattern for route in file.routes for pattern in route.airflow}
        written |= {f"[people.{name}]": name for name in file.people if name}
        cure = f"remove it, or check its spelling against {', '.join(names) or 'HITL_SLACK_NAME'}"
        if wrong := [text for text, pattern in written.items() if not any_fits((pattern,), names)]:
            raise SettingsError(*(f"{path}: {text} fits no Airflow: {cure}" for text in wrong))
        return file

    @staticmethod
    def _text_or_none(path: Path) -> str | None:
        with suppress(SettingsError):
            return read_text(path, "")
        return None
