"""The results, as Markdown and as JSON."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

import psutil

from benchmarks.figures import Figure, p99

_COLUMNS = ("Measure", "n", "Median", "p99", "Beside (median / p99)", "Ratio", "Goal", "Met", "Note")


@dataclass
class Result:
    section: str
    method: str
    figures: list[Figure] = field(default_factory=list)
    failure: str | None = None
    seconds: float = 0


def machine() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return {
        "Processor": f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores",
        "Memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "System": f"{platform.system()} {platform.release()}, Python {platform.python_version()}",
        "Load average at the start": f"{os.getloadavg()[0]:.2f}",
    }


def heading(setting: dict[str, str]) -> str:
    return "\n".join(["# Benchmark", "", *(f"- {name}: {value}" for name, value in setting.items())])


def as_markdown(result: Result) -> str:
    lines = ["", f"## {result.section} ({result.seconds:.0f} s)", "", result.method.strip(), ""]
    if result.figures:
        rows = [_COLUMNS, ["---"] * len(_COLUMNS), *map(_cells, result.figures)]
        lines += [f"| {' | '.join(row)} |" for row in rows]
    if result.failure:
        lines += ["", f"**This section failed, and its other figures are missing:** {result.failure}"]
    return "\n".join(lines)


def as_json(setting: dict[str, str], results: list[Result]) -> str:
    sections = [asdict(result) | {"figures": [_record(each) for each in result.figures]} for result in results]
    return json.dumps({"setting": setting, "sections": sections}, indent=1, ensure_ascii=False)


def _record(figure: Figure) -> dict[str, object]:
    worked_out = {"median": median(figure.samples), "p99": p99(figure.samples), "ratio": figure.ratio}
    return asdict(figure) | worked_out | {"goals": figure.goals}


def _cells(figure: Figure) -> list[str]:
    shown, goals = figure.shown, figure.goals
    others = [
        f"{name} {shown(median(samples))}" + (f" / {shown(p99(samples))}" if len(samples) > 1 else "")
        for name, samples in figure.others.items()
    ]
    return [
        figure.measure,
        str(len(figure.samples)),
        shown(median(figure.samples)),
        shown(p99(figure.samples)) if len(figure.samples) > 1 else "",
        "; ".join(others),
        f"{figure.ratio:.2f} × {figure.reference}" if figure.reference else "",
        "; ".join(goals),
        ("yes" if all(goals.values()) else "**no**") if goals else "",
        figure.note,
    ]
