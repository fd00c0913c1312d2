"""Saying what is wrong with a setting in one line, without repeating a value that may be secret."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from pydantic_core import ErrorDetails

MAX_FILE_BYTES = 1_000_000


class SettingsError(Exception):
    """Holds every problem found. Its message is the first of them."""

    def __init__(self, *problems: str) -> None:
        self.problems = [" ".join(problem.splitlines()) for problem in problems]
        super().__init__(self.problems[0])


def nearest(name: str, known: Iterable[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    return by_lower_case[get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)[0]]


def explain(error: ErrorDetails) -> str:
    if error["type"] == "bool_parsing":
        return "should be true or false"
    return error["msg"].removeprefix("Value error, ").removeprefix("Input ")


def read_text(path: Path, label: str) -> str:
    """Errors show `label` in place of the path, which could be a secret written under the wrong name."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise SettingsError(f"{label} is over 1 MB: check that it is the right file")
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise SettingsError(f"{label} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{label} is not UTF-8 text: save it as UTF-8") from None
