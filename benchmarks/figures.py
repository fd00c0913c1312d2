"""A measured figure, what it is compared with, and its goal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median


class Unsound(Exception):
    """The run did not do what it is meant to measure, so it gives no figure."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unsound(otherwise)


def p99(samples: Sequence[float]) -> float:
    """The 99th percentile by nearest rank, so with fewer than 100 samples it is the worst one."""
    return sorted(samples)[math.ceil(len(samples) * 0.99) - 1]


@dataclass(frozen=True)
class Figure:
    """Goals are held against the median, except for `each_under`."""

    measure: str
    samples: Sequence[float]
    unit: str = "s"
    others: dict[str, Sequence[float]] = field(default_factory=dict)
    against: Sequence[str] = ()
    """The ratio is to the lowest of these others."""
    ratio_at_most: float | None = None
    ratio_at_least: float | None = None
    under: float | None = None
    at_most: float | None = None
    each_under: float | None = None
    note: str = ""

    @property
    def reference(self) -> str | None:
        return min(self.against, key=lambda name: median(self.others[name]), default=None)

    @property
    def ratio(self) -> float | None:
        return median(self.samples) / median(self.others[self.reference]) if self.reference else None

    @property
    def goals(self) -> dict[str, bool]:
        """Each goal in words, and whether it is met."""
        goals, middle, ratio = {}, median(self.samples), self.ratio
        if ratio is not None and self.ratio_at_most is not None:
            goals[f"ratio ≤ {self.ratio_at_most:g}"] = ratio <= self.ratio_at_most
        if ratio is not None and self.ratio_at_least is not None:
            goals[f"ratio ≥ {self.ratio_at_least:g}"] = ratio >= self.ratio_at_least
        if self.under is not None:
            goals[f"< {self.shown(self.under)}"] = middle < self.under
        if self.at_most is not None:
            goals[f"≤ {self.shown(self.at_most)}"] = middle <= self.at_most
        if self.each_under is not None:
            goals[f"each < {self.shown(self.each_under)}"] = max(self.samples) < self.each_under
        return goals

    def shown(self, value: float) -> str:
        value, unit = (value * 1_000, "ms") if self.unit == "s" and value < 1 else (value, self.unit)
        return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
