"""Run the tutorial's examples in docs/pictures, where they save the pictures that it shows."""

import re
from contextlib import chdir
from pathlib import Path

DOCS = Path(__file__).parent

if __name__ == "__main__":
    tutorial = (DOCS / "tutorial.md").read_text("utf-8")
    with chdir(DOCS / "pictures"):
        exec("".join(re.findall(r"^```python\n(.*?)^```$", tutorial, re.MULTILINE | re.DOTALL)), {})
