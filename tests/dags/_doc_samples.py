"""The Python samples of the README and the docs that define a DAG, by its id.

Each id is given a prefix, so that it cannot be that of another test DAG.
"""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]

DAG_SAMPLES = {
    "docs_" + re.search(r'DAG\("(\w+)"', sample)[1]: sample.replace('DAG("', 'DAG("docs_')
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for sample in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    if "DAG(" in sample
}
