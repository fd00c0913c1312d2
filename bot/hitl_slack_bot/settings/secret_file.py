"""A secret in a mounted file, which may be replaced while the bot runs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import structlog
from pydantic import ValidationError

from hitl_slack_bot.settings.problems import SettingsError, explain
from hitl_slack_bot.settings.sources import read_secret

log = structlog.get_logger()


@dataclass
class SecretFile:
    setting: str
    path: str = field(repr=False)
    validate: Callable[[str], object] = field(repr=False, compare=False)
    _value: str = field(repr=False)
    _problem: str | None = None

    def read(self) -> str:
        """Gives the last good value while the file is missing, empty or malformed, as it can be during a rotation."""
        try:
            self.validate(value := read_secret(self.setting, self.path))
        except SettingsError as error:
            self._report(str(error))
        except ValidationError as error:
            self._report(f"{self.setting}: {explain(error.errors()[0])}")
        else:
            if value != self._value:
                log.info("a secret was rotated", setting=self.setting)
            self._value, self._problem = value, None
        return self._value

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            log.warning("keeping the last good value of a secret", error=problem)
        self._problem = problem
