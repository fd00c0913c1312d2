"""The same as `wide`, at ten times the size."""

from collections.abc import AsyncIterator

from benchmarks.figures import Figure
from benchmarks.rig.stage import Rig
from benchmarks.sections import wide


def measure(rig: Rig) -> AsyncIterator[Figure]:
    return wide.measure(rig, times=2 if rig.quick else 10)
