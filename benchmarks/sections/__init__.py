"""Each module's docstring is its method, which is printed above its table.

Its `measure(rig)` yields a figure only after leaving the stage, which is when the run behind it has been checked.
"""
