"""Dates and times as people write them."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from hitl_slack_bot.commands.problem import Problem
from hitl_slack_bot.core.durations import duration

_DAYS_AGO = {"today": 0, "yesterday": 1}
# Year first only: 03/04/2027 is a different day on each side of the Atlantic.
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?")
_DATE_AND_TIME = re.compile(rf"{_DATE.pattern}(?:t|\s+)(\d\d?)(:.+)")
_DAY = timedelta(days=1)


def time_zone(written: str) -> tzinfo:
    name = written.strip().lower()
    if name == "utc":
        return UTC
    for known in available_timezones():
        if known.lower() == name:
            return ZoneInfo(known)
    raise Problem(f"--tz: {written!r} is not a time zone: write one such as UTC or Europe/Berlin")


def period(option: str, written: str, now: datetime) -> tuple[float, float]:
    """When it starts and ends. A day or a month has a length, and a moment has none."""
    try:
        return _period(written.strip().lower(), now)
    except (ValueError, OverflowError):
        raise Problem(
            f"{option}: {written!r} is not a date: write 2027-01-31, 2027-01, '2027-01-31 09:30', yesterday or 7d"
        ) from None


def _period(text: str, now: datetime) -> tuple[float, float]:
    def midnight(day: date) -> float:
        return datetime.combine(day, time(), now.tzinfo).timestamp()

    if text in _DAYS_AGO:
        text = str(now.date() - _DAYS_AGO[text] * _DAY)
    if found := _DATE.fullmatch(text):
        first = date(int(found[1]), int(found[2]), int(found[3] or 1))
        return midnight(first), midnight(first + _DAY if found[3] else (first + 31 * _DAY).replace(day=1))
    if found := _DATE_AND_TIME.fullmatch(text):
        year, month, day, hour, rest = found.groups("")
        clock = time.fromisoformat(f"{hour:0>2}{rest}".replace(" ", "").replace("utc", "z").upper())
        moment = datetime.combine(date(int(year), int(month), int(day)), clock, clock.tzinfo or now.tzinfo).timestamp()
    else:
        moment = now.timestamp() - (0 if text == "now" else duration(text.removesuffix("ago")))
    return moment, moment
