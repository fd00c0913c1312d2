"""Gives Airflow every DAG that the README and the docs show."""

import runpy
from pathlib import Path

for sample in runpy.run_path(str(Path(__file__).with_name("_doc_samples.py")))["DAG_SAMPLES"].values():
    exec(compile(sample, __file__, "exec"), {"__name__": __name__})
