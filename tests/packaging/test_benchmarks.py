"""CI does not run the benchmarks, but they use the bot's own classes."""

from importlib import import_module

import pytest

from benchmarks.__main__ import SECTIONS


@pytest.mark.parametrize("name", SECTIONS)
def test_each_section_loads(name):
    assert callable(import_module(f"benchmarks.sections.{name}").measure)
