"""Small checks that combine into a description of Block Kit. Each yields its problems with a JSON pointer."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

Json = dict[str, Any]
Check = Callable[[Any, str], Iterator[str]]
Rule = Callable[[Json], Iterator[str]]


def holds(test: Callable[[Any], object], demand: str) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if not test(value):
            yield f"{at}: {demand}"

    return check


boolean = holds(lambda value: isinstance(value, bool), "must be true or false")


def string(longest: int | None = None, *, may_be_empty: bool = False) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, str):
            yield f"{at}: must be a string"
        elif not value and not may_be_empty:
            yield f"{at}: must not be empty"
        elif longest is not None and len(value) > longest:
            yield f"{at}: must be at most {longest} characters, not {len(value)}"

    return check


def integer(least: int, most: int) -> Check:
    return holds(lambda value: type(value) is int and least <= value <= most, f"must be an integer, {least} to {most}")


def one_of(*allowed: str) -> Check:
    return holds(lambda value: value in allowed, f"must be one of {', '.join(allowed)}")


def matching(pattern: str, what: str) -> Check:
    compiled = re.compile(pattern)
    return holds(lambda value: isinstance(value, str) and compiled.fullmatch(value), f"must be {what}")


def list_of(item: Check, most: int | None = None, *, least: int = 1) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, list | tuple):
            yield f"{at}: must be an array"
            return
        if len(value) < least:
            yield f"{at}: must have at least {least} item"
        if most is not None and len(value) > most:
            yield f"{at}: must have at most {most} items, not {len(value)}"
        for index, each in enumerate(value):
            yield from item(each, f"{at}/{index}")

    return check


def shape(required: Mapping[str, Check], optional: Mapping[str, Check] | None = None, *rules: Rule) -> Check:
    """An object with these keys and no others. The rules, which compare keys, see only well-formed objects."""
    known = {**required, **(optional or {})}

    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield f"{at}: must be an object"
            return
        problems = [f"{at}: missing required field {key}" for key in required if key not in value]
        for key, each in value.items():
            if key in known:
                problems += known[key](each, f"{at}/{key}")
            else:
                problems.append(f"{at}: invalid additional property {key}")
        yield from problems or (f"{at}: {problem}" for rule in rules for problem in rule(value))

    return check


def by_type(kinds: Mapping[str, Check]) -> Check:
    """An object whose `type` picks the check for its other keys."""

    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield f"{at}: must be an object"
        elif (kind := str(value.get("type"))) not in kinds:
            yield f"{at}: unsupported type {kind}"
        else:
            yield from kinds[kind]({key: each for key, each in value.items() if key != "type"}, at)

    return check


def repeats(name: str, values: Iterable[str | None]) -> Iterator[str]:
    return (f"{name} {value!r} already exists" for value, count in Counter(values).items() if value and count > 1)
