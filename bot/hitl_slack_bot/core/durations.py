"""Lengths of time as people write them, in seconds."""

import re

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 604800),
}
NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_AMOUNT = re.compile(rf"({NUMBER})\s*([a-z]+)\s*")


def duration(written: object) -> float:
    text = str(written).strip().lower()
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _UNITS for _, unit in amounts):
        raise ValueError("should be a length of time with its unit, such as 90s, 15m, 1h30m or 30d")
    return sum(float(number) * _UNITS[unit] for number, unit in amounts)


def positive_duration(written: object) -> float:
    if not (seconds := duration(written)):
        raise ValueError("should be longer than zero")
    return seconds
